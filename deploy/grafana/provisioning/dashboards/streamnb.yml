apiVersion: 1
providers:
  - name: streamnb
    folder: streamnb
    type: file
    options: {path: /etc/grafana/dashboards}
