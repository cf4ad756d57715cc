# For a site and for the hub alike; Prometheus 2.42 or later.
# `critical` means that the dam may be in danger, or that nothing is watching it.
groups:
  - name: streamnb-dam
    rules:
      # Each active alarm. Losing sight of an alarm must not pass for its end, so it is held while
      # its service is down or, at the hub, while its site is missing.
      - record: streamnb:alarm
        expr: |
          streamnb_sensor_alarm
          or (streamnb:alarm and on (site, instance) up{job="streamnb"} == 0)
          or (streamnb:alarm and on (site) streamnb:site_expected unless on (site) up{job="streamnb"})

      # These need no `for`: the service has applied the station's own delays.
      # `keep_firing_for` covers the moments in which only part of a scrape has reached the hub.
      - alert: DamAlarm
        expr: streamnb:alarm{level="action", cause="deviation"}
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.sensor }} is far from what it should read."
          description: &values >-
            {{- $of := printf "{site=%q, station=%q, sensor=%q, cause=%q}" $labels.site $labels.station $labels.sensor $labels.cause -}}
            {{ $labels.sensor }}: {{ $labels.cause }}
            {{- range printf "last_over_time(streamnb_sensor_alarm_value%s[1d])" $of | query }}, read {{ printf "%.6g" .Value }}{{ end }}
            {{- range printf "last_over_time(streamnb_sensor_alarm_expected%s[1d])" $of | query }}, expected {{ printf "%.6g" .Value }}{{ end }}.
            {{- range printf "streamnb_sensor_info{site=%q, station=%q, sensor=%q}" $labels.site $labels.station $labels.sensor | query }} Sensor: {{ .Labels.description }}.{{ end }}
            {{- range printf "streamnb_station_info{site=%q, station=%q}" $labels.site $labels.station | query }} Station: {{ .Labels.description }}.{{ end }}
          console: &sensor_page >-
            {{ or $labels.console $externalLabels.console "http://127.0.0.1:8370" }}/sensor?station={{ $labels.station | urlquery }}&sensor={{ $labels.sensor | urlquery }}
          action: Compare it with its neighbours, follow the dam's response plan, then run `streamnb ack`.

      - alert: LimitExceeded
        expr: streamnb:alarm{level="action", cause!="deviation"}
        keep_firing_for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.sensor }} is past an action limit ({{ $labels.cause }})."
          description: *values
          console: *sensor_page
          action: Follow the dam's response plan for this limit, then run `streamnb ack`.

      - alert: WarningLimitExceeded
        expr: streamnb:alarm{level="warning", cause!~"trend|deviation|limit_unchecked"}
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.sensor }} is past a warning limit ({{ $labels.cause }})."
          description: *values
          console: *sensor_page
          action: Confirm the reading, watch its trend, then run `streamnb ack`.

      - alert: LimitUnchecked
        expr: streamnb:alarm{cause="limit_unchecked"}
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.sensor }} gives no value to hold to its action limit."
          description: *values
          console: *sensor_page
          action: Read it by other means, as it may be off its scale. Mend it, then run `streamnb ack`.

      - alert: ReadingInDoubt
        expr: streamnb:alarm{level="warning", cause="deviation"}
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }}: one reading of {{ $labels.sensor }} is far from what it should be."
          description: *values
          console: *sensor_page
          action: Read the instrument again. If the value was mistyped, run `streamnb correct`.

      - alert: SlowTrend
        expr: streamnb:alarm{cause="trend"}
        keep_firing_for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.sensor }} has been drifting in a way that its loads do not explain."
          description: >-
            {{- $of := printf "{site=%q, station=%q, sensor=%q}" $labels.site $labels.station $labels.sensor -}}
            {{ $labels.sensor }}: trend
            {{- range printf "last_over_time(streamnb_sensor_trend_change%s[1d])" $of | query }}, changed by {{ printf "%+.3g" .Value }} {{ .Labels.unit }}{{ end }}
            {{- range printf "last_over_time(streamnb_sensor_trend_per_year%s[1d])" $of | query }}, at {{ printf "%+.3g" .Value }} {{ .Labels.unit }} a year{{ end }}.
          console: *sensor_page
          action: Check the instrument for drift, and the dam for erosion or clogged drains, then run `streamnb ack`.

      # Also tells of an alarm that began and ended between two scrapes.
      - alert: AlarmUnacknowledged
        expr: streamnb_alarms_unacknowledged > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} has an alarm, active or ended, that nobody has acknowledged."
          description: >-
            {{- range printf "streamnb_sensor_alarm_value{site=%q, station=%q}" $labels.site $labels.station | query -}}
            {{ .Labels.sensor }}: {{ .Labels.cause }}, read {{ printf "%.6g" .Value }}. {{ end }}
          console: &station_page >-
            {{ or $labels.console $externalLabels.console "http://127.0.0.1:8370" }}/station?station={{ $labels.station | urlquery }}
          action: Look at it with `streamnb status`, then run `streamnb ack`.

  - name: streamnb-sensors
    rules:
      - alert: StationSilent
        expr: streamnb_silent == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.station }} has stopped sending readings."
          console: *station_page
          action: Check the logger's power, link and account. Read the instruments by hand meanwhile.

      - alert: SensorFault
        expr: streamnb_sensor_fault{fault!="wrong_clock"} unless on (site, station) streamnb_silent == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }}: {{ $labels.sensor }} is faulty ({{ $labels.fault }})."
          console: *sensor_page
          action: Check the instrument and its cable. If you replace it, run `streamnb reset`.

      - alert: SensorClockWrong
        expr: streamnb_sensor_fault{fault="wrong_clock"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }}: the times on {{ $labels.sensor }} are ahead, frozen or set back."
          console: *sensor_page
          action: Set its logger's clock and zone, or the gateway's if all sensors show this. Its limits are still watched.

      - alert: StationUnknown
        expr: streamnb_status{status="unknown"} == 1 unless on (site, station) streamnb_silent == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.station }} cannot be judged; only its fixed limits are watched."
          description: >-
            {{- range printf "streamnb_sensor_unjudged{site=%q, station=%q}" $labels.site $labels.station | query -}}
            {{ .Labels.sensor }}: {{ .Labels.cause }}. {{ end }}
          console: *station_page
          action: "`streamnb status` says why. Train or label a new sensor; mend one that is dead."

      # The second half is a source that finds nothing. A sound one may begin with a routine message
      # or two, and after a restart only its earlier readings vouch for it.
      - alert: ReadingsRejected
        expr: |
          increase(streamnb_rejected_total{reason!~"retained|refused_command|no_sensors"}[1h]) > 0
          or (
            streamnb_source_messages_total{outcome="no_sensors"} >= 3
            and increase(streamnb_source_messages_total{outcome="no_sensors"}[1h]) > 0
            unless ignoring (outcome) increase(streamnb_source_messages_total{outcome="read"}[2d]) > 0
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            Readings were refused in the last hour
            ({{ with $labels.source }}{{ . }} finds nothing{{ else }}{{ $labels.reason }}{{ end }}).
          action: The service's log names the topic and the cause. Mend the logger or the config.

  - name: streamnb-service
    rules:
      # The second half catches a service that keeps restarting.
      - alert: ServiceDown
        expr: up{job="streamnb"} == 0 or avg_over_time(up{job="streamnb"}[5m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "streamnb at {{ $labels.instance }} does not answer. Its stations are not watched."
          action: Read `journalctl -u streamnb` and start it. The broker keeps its readings meanwhile.

      - alert: BrokerDown
        expr: streamnb_broker_connected == 0 or avg_over_time(streamnb_broker_connected[5m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: streamnb cannot reach its broker. No reading comes in and no alarm goes out.
          action: Check Mosquitto. The service's log names the cause, such as a password or certificate.

      - alert: BrokerFallsShort
        expr: streamnb_broker_shortfall == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The broker grants less than streamnb needs ({{ $labels.kind }})."
          action: The service's log names the setting. Allow QoS 1, long sessions and retained messages.

      - alert: ReadingsLost
        expr: time() - (streamnb_readings_lost_timestamp_seconds > 0) < 3600
        labels: {severity: warning}
        annotations:
          summary: "Readings may have been lost with the broker's session or from the store ({{ $labels.cause }})."
          action: The service's log names the cause. Have the loggers send their latest readings again.

      - alert: StoreNotWritable
        expr: streamnb_store_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The disk is full or failing, or the store is damaged or deleted.
          action: The service's log names the cause and the remedy. The broker keeps the readings meanwhile.

      - alert: PublishRefused
        expr: increase(streamnb_publishes_refused_total[1h]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The broker refused verdicts or alarms in the last hour.
          action: The service's log names the topic. Grant it in the broker's ACL.

      - alert: Backlog
        expr: streamnb_outbox_messages > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Verdicts are waiting for the broker to accept them.
          action: Check the broker's load and log, and the link to it.

      - alert: StoreNearlyFull
        expr: streamnb_store_bytes / streamnb_store_max_bytes > 0.75
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store is over 75% of its cap. At 80% the oldest readings are thinned.
          action: To keep every reading, raise `store.max_size`, or run `streamnb export` first.

      - alert: DiskNearlyFull
        expr: streamnb_disk_free_bytes < 500e6
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store's disk has under 500 MB free.
          action: Free some space. On a full disk no reading is judged.

      - alert: ConfigRejected
        expr: streamnb_config_loaded == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The last reload failed. The old config is in force, and a restart would fail.
          action: Run `streamnb check` on the config, mend it and reload.

      - alert: Heartbeat
        expr: group(up{job="streamnb"})
        labels: {severity: none}
        annotations:
          summary: Prometheus is watching streamnb, and its alerts get through.
          action: Nothing. Have a service elsewhere call you when this alert stops coming.
