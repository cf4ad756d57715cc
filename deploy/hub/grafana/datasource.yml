# On the hub, this replaces provisioning/datasources/streamnb.yml.
apiVersion: 1
datasources:
  - name: streamnb
    uid: streamnb
    type: prometheus
    access: proxy
    url: https://hub.example.org:9090
    jsonData: {timeInterval: 15s, tlsAuth: true, tlsAuthWithCACert: true}
    secureJsonData:
      tlsCACert: $__file{/etc/grafana/certs/ca.crt}
      tlsClientCert: $__file{/etc/grafana/certs/grafana.crt}
      tlsClientKey: $__file{/etc/grafana/certs/grafana.key}
