global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: aiscast
    # Compose's DNS lists every running copy of a service.
    dns_sd_configs:
      - names: [replay, ingest, worker, forecast, forecast-gpu, map]
        type: A
        port: 9464
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
