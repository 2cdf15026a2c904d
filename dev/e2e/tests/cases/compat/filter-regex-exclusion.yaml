title: A pattern leaves names out
markers: ignore
flags: [--source=ingress]
steps:
- apply:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: web}
    spec:
      rules:
      - {host: www.example.com}
      - {host: www.test.example.com}
      - {host: api.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  flags: [--regex-domain-filter=example\.com$, --regex-domain-exclusion=\.test\.]
  expect: [api.example.com. 300 A 192.0.2.10, www.example.com. 300 A 192.0.2.10]
- flags: [--regex-domain-exclusion=^api\.]
  expect: [api.example.com. 300 A 192.0.2.10, www.example.com. 300 A 192.0.2.10, www.test.example.com. 300 A 192.0.2.10]
