apiVersion: apps/v1
kind: Deployment
metadata:
  name: aiscast-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      containers:
        - name: aiscast
          args: [worker, clean, segment, aggregate]
          resources:
            requests: {cpu: 250m, memory: 768Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aiscast-forecast
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: forecast}
  template:
    metadata:
      labels: {app.kubernetes.io/component: forecast}
    spec:
      containers:
        - name: aiscast
          args: [worker, forecast]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
