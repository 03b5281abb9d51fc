apiVersion: apps/v1
kind: Deployment
metadata:
  name: aiscast-forecast
spec:
  # With one GPU, a new pod could not start until the old one had left.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: aiscast
          image: aiscast:cuda
          args: [worker, forecast, --device, cuda]
          resources:
            limits: {nvidia.com/gpu: 1, memory: 8Gi}
