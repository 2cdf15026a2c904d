# BIND, or any server that takes dynamic updates. The zone must exist, and the secret is in base64.
apiVersion: v1
kind: Secret
metadata: {name: bind, namespace: zonewright}
stringData: {secret: REPLACE-ME}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: bind, namespace: zonewright}
spec:
  rfc2136:
    servers: [ns1.example.net]
    tsig:
      keyName: zonewright
      secretRef: {name: bind, key: secret}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: bind, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: bind}
  allowedNamespaces: [{from: All}]
