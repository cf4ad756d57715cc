# Every site that should be reporting, one line each. Remove a line when its site is retired.
groups:
  - name: streamnb-sites
    rules:
      - {record: "streamnb:site_expected", expr: "1", labels: {site: "my-site"}}
