# The central Prometheus. It scrapes nothing; start it with
#   --web.enable-remote-write-receiver --web.config.file=/etc/prometheus/web.yml
global:
  evaluation_interval: 15s

# alerts.yml is the one that the sites use.
rule_files: [alerts.yml, fleet.yml, sites.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

# Accept what a site sends late, after its link was down.
storage:
  tsdb:
    out_of_order_time_window: 12h
