# yaml-language-server: $schema=../streamnb/config/config.schema.json
# Every section, explained in docs/config.md. Sources and formulas have their own examples, in
# sources/ and formulas/. The files named under `mqtt` are yours to supply.

mqtt:
  host: 127.0.0.1
  port: 8883
  protocol: 5                     # or 3.1.1
  username: streamnb
  password_file: mqtt-password    # or password_env: STREAMNB_PASSWORD
  tls:                            # or just `tls: true`, for the system's authorities
    ca_file: ca.pem
    cert_file: gateway.pem        # only if the broker asks for a client certificate
    key_file: gateway.key
  prefix: streamnb

metrics: {host: 127.0.0.1, port: 8377}
state_dir: state                  # paths start from this file's folder
timezone: Europe/Paris            # for times that carry no offset
store: {retention: 30y, max_size: 1GB}

stations:
  north-dam:
    description: Earthfill embankment, 48 m high     # shown in alerts and reports
    alarm: {on_readings: 3, on_delay: 0s, off_readings: 3, off_delay: 30m}
    sensors:
      water_level:
        unit: m
        range: {low: 380, high: 425}     # beyond this the gauge is at fault
        max_age: 6h                      # as a load, it is stale after this
        limits:
          warn_high: 416
          high: 418
          deadband: 0.1
          rate: 0.5                      # at most half a metre...
          per: 1d                        # ...in a day, up or down
      temperature: {unit: degC}
      seepage_pressure:
        unit: kPa
        explained_by: [water_level, temperature]
        limits: {high: 420}
        silent_after: 3h
        stuck_after: 2d
      turbidity: {unit: NTU, baseline: 1h}   # sudden events, against its own recent level
      wire_digits: {missing: [-9999]}        # 7999 is a true value here
      drain_pump: {kind: switch}
      trips: {kind: counts}
      inspection: {kind: text}

  # A pattern serves every station whose name fits, up to max_stations.
  levee-*:
    sensors:
      river_level: {unit: m}
      pore_pressure: {unit: kPa, explained_by: [river_level]}

max_stations: 200
