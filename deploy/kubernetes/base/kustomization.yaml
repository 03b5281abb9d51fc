# aiscast beside a Kafka cluster that you already have. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [ingest.yaml, workers.yaml, map.yaml]

patches:
  - path: pod.yaml
    target: {kind: Deployment}

labels:
  - pairs: {app.kubernetes.io/name: aiscast}
    includeSelectors: true

configMapGenerator:
  - name: aiscast
    literals:
      - FEED=tcp://ais-receiver:10110
      - AISCAST_BROKER=kafka:9092
      - AISCAST_SITE=/sites/port.geojson
      - AISCAST_REPLICATION=3
      - AISCAST_HOST=0.0.0.0
      - AISCAST_PORT=9464
