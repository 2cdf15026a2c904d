# `serve` answers for each DNSZone itself. In a cluster, providerRef would say where the zone lives.
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata:
  name: example
spec:
  domainName: example.com
  nameServers: [ns1.example.com]
