apiVersion: apps/v1
kind: Deployment
metadata:
  name: aiscast-map
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: map}
  template:
    metadata:
      labels: {app.kubernetes.io/component: map}
    spec:
      containers:
        - name: aiscast
          args: [serve, --allow-host, aiscast-map]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
---
# The map has no login, so it stays inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: aiscast-map
spec:
  selector: {app.kubernetes.io/component: map}
  ports:
    - {name: http, port: 80, targetPort: http}
