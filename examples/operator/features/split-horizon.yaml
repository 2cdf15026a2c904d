# A second zone for example.com, on an internal server, and an Ingress that is published only there.
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: internal, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: bind}
  allowedNamespaces: [{from: All}]
  view: internal
  verify: {servers: [192.0.2.53]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: wiki
  namespace: default
  annotations:
    # `internal,default` would publish it in both zones.
    zonewright.dev/view: internal
spec:
  defaultBackend:
    service: {name: wiki, port: {number: 80}}
  rules:
    - host: wiki.example.com
