# An Ingress always asks for its hosts.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: default
  annotations:
    zonewright.dev/ttl: 1m
spec:
  defaultBackend:
    service: {name: shop, port: {number: 80}}
  rules:
    - host: shop.example.com
---
# A Service asks by annotation.
apiVersion: v1
kind: Service
metadata:
  name: postgres
  namespace: default
  annotations:
    zonewright.dev/hostname: db.example.com
spec:
  type: LoadBalancer
  selector: {app: postgres}
  ports: [{port: 5432}]
---
# One annotation on a Gateway publishes the hostnames of all its routes.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
  namespace: default
  annotations:
    zonewright.dev/publish: "true"
spec:
  gatewayClassName: example
  listeners: [{name: http, protocol: HTTP, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: api, namespace: default}
spec:
  parentRefs: [{name: public}]
  hostnames: [api.example.com]
