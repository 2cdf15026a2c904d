# Route 53, with the pod's own credentials: IRSA, Pod Identity or the node's role.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: aws, namespace: zonewright}
spec:
  route53: {ambient: true}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: aws, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: aws}
  allowedNamespaces: [{from: All}]
