# One name in two clusters. Apply this in both: in the second, with its own address and priority 2.
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: global, namespace: zonewright}
spec:
  domainName: global.example.com
  providerRef: {name: pdns}
  allowedNamespaces: [{from: All}]
  # The other clusters withdraw our addresses after 30 s without a beat.
  heartbeat: {period: 10s, expiry: 30s}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: app, namespace: default}
spec:
  records:
    - name: app.global.example.com
      type: A
      ttl: 30
      values: [192.0.2.11]
      routing: {priority: 1}
      healthCheck: {protocol: HTTP, port: 8080, path: /healthz, interval: 5s, failureThreshold: 2}
