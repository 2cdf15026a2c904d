# A webhook provider of ExternalDNS, run beside the operator by the chart's extraContainers.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: sidecar, namespace: zonewright}
spec:
  webhook: {url: "http://localhost:8888"}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: sidecar, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: sidecar}
  allowedNamespaces: [{from: All}]
  # The protocol does not tell the name servers, so give their addresses.
  verify: {servers: [192.0.2.53]}
