# A Service without a public address. Install the chart with operator.tunnels.enabled=true, and give
# the provider's token Cloudflare Tunnel Edit.
apiVersion: zonewright.dev/v1alpha1
kind: CloudflareTunnel
metadata: {name: edge, namespace: zonewright}
spec:
  providerRef: {name: cloudflare}
  connector: {replicas: 2}
---
apiVersion: v1
kind: Service
metadata:
  name: blog
  namespace: zonewright
  annotations:
    zonewright.dev/tunnel: edge
    zonewright.dev/tunnel-hostname: blog.example.com
spec:
  selector: {app: blog}
  ports: [{port: 80}]
