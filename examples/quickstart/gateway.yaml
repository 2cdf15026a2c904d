# One annotation on a Gateway publishes the hostnames of all its routes.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
  namespace: edge
  annotations:
    zonewright.dev/publish: "true"
spec:
  gatewayClassName: example
  addresses:
    - value: 192.0.2.40
  listeners:
    - name: http
      protocol: HTTP
      port: 80
      allowedRoutes:
        namespaces: {from: All}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: api
  namespace: shop
spec:
  parentRefs:
    - {name: public, namespace: edge}
  hostnames: [api.example.com]
