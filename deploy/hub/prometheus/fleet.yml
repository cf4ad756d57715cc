# Alerts that only the hub can raise.
groups:
  - name: streamnb-fleet
    rules:
      # Prometheus keeps a series for five minutes after its last sample, which adds to `for`.
      - alert: SiteMissing
        expr: streamnb:site_expected unless on (site) up{job="streamnb"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Nothing is heard from {{ $labels.site }}."
          action: Call the site, where alarms go on if only the link is down. Check its power and link.

      - alert: SiteUnlisted
        expr: group by (site) (up{job="streamnb"}) unless on (site) streamnb:site_expected
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} reports, but would not be missed if it stopped."
          action: Add it to sites.yml and reload Prometheus.
