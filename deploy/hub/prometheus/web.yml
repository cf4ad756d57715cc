# Only a holder of a certificate from the fleet's authority may write or query.
tls_server_config:
  cert_file: certs/hub.crt
  key_file: certs/hub.key
  client_ca_file: certs/ca.crt
  client_auth_type: RequireAndVerifyClientCert
