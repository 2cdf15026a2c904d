# Azure DNS, with the pod's workload identity or a managed identity.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: azure, namespace: zonewright}
spec:
  azure:
    ambient: true
    subscriptionID: 00000000-0000-0000-0000-000000000000
    resourceGroup: dns
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: azure, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: azure}
  allowedNamespaces: [{from: All}]
