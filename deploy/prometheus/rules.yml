# docs/operations.md says what to do about each alert. The scrape job must be called aiscast.
groups:
  - name: aiscast-feed
    rules:
      # A worker keeps the last value of a site that has moved to another, hence the second test.
      - alert: AiscastFeedSilent
        expr: |
          max by (site) (
            aiscast_feed_silence_seconds > 360
            and on (instance, site) rate(aiscast_stage_rows_in_total{stage="aggregate"}[2m]) > 0
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: the feed has sent no valid message for over 6 minutes"

      - alert: AiscastSourceSilent
        expr: min by (source) (aiscast_source_last_message_age_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has sent nothing for over 10 minutes"

      # Summed over all stages, since a worker that dies takes its own series with it.
      - alert: AiscastInputStopped
        expr: sum by (site) (rate(aiscast_stage_rows_in_total[5m])) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: no input, not even heartbeats, reaches any stage"

      - record: site:aiscast_rejected:share15m
        expr: |
          (
            sum by (site) (rate(aiscast_reports_rejected_total[15m]))
            or 0 * sum by (site) (rate(aiscast_reports_accepted_total[15m]))
          )
          / (sum by (site) (
            rate(aiscast_reports_rejected_total[15m]) or rate(aiscast_reports_accepted_total[15m])
          ) > 0)

      # Measured against the site's own habit: overlapping receivers always give many duplicates.
      - alert: AiscastRejectionsRising
        expr: |
          site:aiscast_rejected:share15m
            > quantile_over_time(0.5, site:aiscast_rejected:share15m[6h]) + 0.1
          and sum by (site) (increase(aiscast_reports_rejected_total[15m])) > 50
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}: {{ $value | humanizePercentage }} of reports are rejected"

      - alert: AiscastIngestDropping
        expr: sum by (site) (increase(aiscast_ingest_dropped_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: ingest's buffer is full, and reports are being lost"

  - name: aiscast-workers
    rules:
      - alert: AiscastProcessDown
        expr: up{job="aiscast"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer"

      - alert: AiscastNoForecaster
        expr: absent(aiscast_model_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process is running the forecast stage

      - alert: AiscastBrokerDown
        expr: aiscast_broker_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Kafka"

      - alert: AiscastLagging
        expr: max by (stage, partition) (aiscast_consumer_lag) > 500
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} is {{ $value }} batches behind on partition {{ $labels.partition }}"

      # Lag is exported by a stage's own worker, so a stage that nobody runs shows none.
      - alert: AiscastForecastsStalled
        expr: |
          sum by (site) (rate(aiscast_stage_rows_in_total{stage="clean"}[5m])) > 0
          unless sum by (site) (rate(aiscast_stage_rows_in_total{stage="forecast"}[5m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}: input arrives, but none reaches the forecast stage"

      - alert: AiscastUnreadableRecords
        expr: |
          sum by (topic) (
            increase(aiscast_unreadable_records_total[15m]) > 0
            or (aiscast_unreadable_records_total > 0 unless aiscast_unreadable_records_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: "Unreadable records on {{ $labels.topic }} were set aside"

  - name: aiscast-models
    rules:
      - alert: AiscastModelWorseThanBaseline
        expr: |
          sum by (site, kind) (increase(aiscast_forecast_error_total[3h]))
            / sum by (site, kind) (increase(aiscast_baseline_error_total[3h])) > 1.05
          and sum by (site, kind) (increase(aiscast_forecasts_scored_total[3h])) > 500
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.site }}: the {{ $labels.kind }} model's error is
            {{ $value | printf "%.2f" }} times its baseline's
