# A zone on the cluster's own CoreDNS. Install the chart with operator.connector.enabled=true.
apiVersion: zonewright.dev/v1alpha1
kind: DNSConnector
metadata: {name: coredns, namespace: kube-system}
spec:
  plugins: [errors]
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: lan, namespace: kube-system}
spec:
  domainName: lan.example
  providerRef: {kind: DNSConnector, name: coredns}
  allowedNamespaces: [{from: All}]
