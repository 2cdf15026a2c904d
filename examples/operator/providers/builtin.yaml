# The operator's own name server. Install the chart with operator.dns.enabled=true.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: builtin, namespace: zonewright}
spec:
  builtin: {}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: builtin, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: builtin}
  allowedNamespaces: [{from: All}]
  nameServers: [ns1.example.com]
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: name-server, namespace: zonewright}
spec:
  records:
    # The address at which resolvers reach the Service zonewright-dns.
    - {name: ns1.example.com, type: A, values: [192.0.2.53]}
