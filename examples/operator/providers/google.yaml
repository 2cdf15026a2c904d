# Google Cloud DNS, with the pod's workload identity.
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: google, namespace: zonewright}
spec:
  google: {ambient: true, project: my-project}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: google, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: google}
  allowedNamespaces: [{from: All}]
