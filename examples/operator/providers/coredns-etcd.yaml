# The etcd that CoreDNS's etcd plugin reads.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: etcd, namespace: zonewright}
spec:
  etcd:
    urls: ["http://etcd.example.net:2379"]
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: etcd, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: etcd}
  allowedNamespaces: [{from: All}]
  # etcd does not know the name servers, so give CoreDNS's address.
  verify: {servers: [192.0.2.53]}
