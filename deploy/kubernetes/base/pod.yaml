# What every aiscast pod has.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-deployment
spec:
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their AISCAST_* variables would be read as options
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: aiscast
          image: aiscast:cpu
          envFrom:
            - configMapRef: {name: aiscast}
            - secretRef: {name: aiscast-kafka, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sites, mountPath: /sites, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: sites, configMap: {name: aiscast-sites}}
        - {name: tmp, emptyDir: {}}
