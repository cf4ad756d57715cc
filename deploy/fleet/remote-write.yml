
# The link to the central Prometheus. Append this to the site's prometheus.yml.
remote_write:
  - url: https://hub.example.org:9090/api/v1/write
    tls_config:
      ca_file: certs/fleet-ca.crt
      cert_file: certs/fleet.crt
      key_file: certs/fleet.key
    # The hub evaluates the rules itself, so their results stay here.
    write_relabel_configs:
      - source_labels: [__name__]
        regex: up|streamnb_.+|process_.+
        action: keep
    queue_config:
      max_shards: 2
      batch_send_deadline: 5s
      max_backoff: 30s
