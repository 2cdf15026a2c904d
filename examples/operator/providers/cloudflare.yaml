# Cloudflare. The token needs Zone Read and DNS Edit.
apiVersion: v1
kind: Secret
metadata: {name: cloudflare, namespace: zonewright}
stringData: {token: REPLACE-ME}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: cloudflare, namespace: zonewright}
spec:
  cloudflare:
    apiTokenSecretRef: {name: cloudflare, key: token}
    # Needed only to create zones and tunnels.
    accountID: 0123456789abcdef0123456789abcdef
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: cloudflare, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: cloudflare}
  allowedNamespaces: [{from: All}]
