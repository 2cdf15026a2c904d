# A signed child zone. Its NS and DS records are kept in the DNSZone that parentRef names.
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: eu, namespace: zonewright}
spec:
  domainName: eu.example.com
  providerRef: {name: pdns}
  allowedNamespaces: [{from: All}]
  create: true
  nameServers: [ns1.example.net, ns2.example.net]
  dnssec: true
  parentRef: {name: pdns}
