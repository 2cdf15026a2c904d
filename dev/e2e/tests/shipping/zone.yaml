apiVersion: v1
kind: Secret
metadata: {name: powerdns, namespace: dns}
stringData: {api-key: PDNS_KEY}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: powerdns, namespace: dns}
spec:
  powerdns: {url: "PDNS_URL", apiKeySecretRef: {name: powerdns, key: api-key}}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: example, namespace: dns}
spec:
  domainName: example.org
  providerRef: {name: powerdns}
  verify: {servers: ["PDNS_ADDRESS"]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: authored, namespace: dns}
spec:
  records: [{name: authored.example.org, type: A, values: [192.0.2.20]}]
