# In a rollout the new pod connects before the old one leaves; clean drops what both heard.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aiscast-ingest
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ingest}
    spec:
      containers:
        - name: aiscast
          args: [ingest, $(FEED)]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
