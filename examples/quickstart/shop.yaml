# An Ingress asks for its hosts. In a cluster their address comes from its status; here an annotation gives it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: storefront
  namespace: shop
  annotations:
    zonewright.dev/target: 192.0.2.20
spec:
  defaultBackend:
    service: {name: storefront, port: {number: 80}}
  rules:
    - host: shop.example.com
    - host: "*.preview.example.com"
---
# A Service asks by annotation. ExternalDNS's annotations work too.
apiVersion: v1
kind: Service
metadata:
  name: postgres
  namespace: shop
  annotations:
    external-dns.alpha.kubernetes.io/hostname: db.example.com
spec:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.30
  ports:
    - port: 5432
---
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata:
  name: old-address
  namespace: shop
spec:
  endpoints:
    - {dnsName: store.example.com, recordType: CNAME, targets: [shop.example.com]}
