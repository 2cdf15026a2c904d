title: A Gloo Proxy points at its Service's address
crds:
- {apiVersion: gloo.solo.io/v1, kind: Proxy, plural: proxies}
- {apiVersion: gateway.solo.io/v1, kind: VirtualService, plural: virtualservices}
- {apiVersion: gateway.solo.io/v1, kind: Gateway, plural: gateways}
flags: [--source=gloo-proxy, --gloo-namespace=default]
steps:
- apply:
  - apiVersion: v1
    kind: Service
    metadata: {name: edge}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: gloo.solo.io/v1
    kind: Proxy
    metadata: {name: edge}
    spec:
      listeners:
      - httpListener:
          virtualHosts:
          - domains: [web.example.com]
  expect: ['a-web.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east"', web.example.com. 300 A 192.0.2.10]
