# The operator's own name server, and a zone on it in which every namespace may publish.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: builtin, namespace: zonewright}
spec:
  builtin: {}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: example, namespace: zonewright}
spec:
  domainName: example.test
  providerRef: {name: builtin}
  allowedNamespaces: [{from: All}]
