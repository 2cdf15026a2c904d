# An Ingress asks for its hosts. It needs no annotation.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: default
spec:
  defaultBackend:
    service: {name: web, port: {number: 80}}
  rules:
    - host: www.example.test
