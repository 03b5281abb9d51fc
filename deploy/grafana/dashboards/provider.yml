apiVersion: 1
providers:
  - name: aiscast
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
