# An example. Nobody is told of anything until the receivers point at your own pager or mail.
route:
  receiver: maintenance
  group_by: [site, alertname, station]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 24h
  routes:
    - matchers: ['severity="critical"']
      receiver: on-call
      group_wait: 5s
      group_interval: 1m
      repeat_interval: 1h
    - matchers: ['alertname="Heartbeat"']
      receiver: heartbeat
      group_interval: 1m
      repeat_interval: 4m

# One cause, one message. Nothing inhibits an alert about the dam.
inhibit_rules:
  - source_matchers: ['alertname=~"BrokerDown|StoreNotWritable"']
    target_matchers: ['alertname=~"StationSilent|SensorFault|Backlog"']
    equal: [site, instance]

receivers:
  - name: on-call
    webhook_configs:
      - url: http://127.0.0.1:5001/on-call
  - name: maintenance
    webhook_configs:
      - url: http://127.0.0.1:5001/maintenance
  # A service elsewhere that calls you when these messages stop.
  - name: heartbeat
    webhook_configs:
      - url: http://127.0.0.1:5001/heartbeat
        send_resolved: false
