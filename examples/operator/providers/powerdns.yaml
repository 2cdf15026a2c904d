# PowerDNS, with a zone that is created if it is absent.
apiVersion: v1
kind: Secret
metadata: {name: pdns, namespace: zonewright}
stringData: {api-key: REPLACE-ME}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: pdns, namespace: zonewright}
spec:
  powerdns:
    url: http://pdns.example.net:8081
    apiKeySecretRef: {name: pdns, key: api-key}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: pdns, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: pdns}
  allowedNamespaces: [{from: All}]
  create: true
  nameServers: [ns1.example.net, ns2.example.net]
