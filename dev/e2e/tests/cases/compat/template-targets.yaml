title: Templates give targets, and pairs of name and target
markers: ignore
flags: [--source=service]
steps:
- apply:
  - apiVersion: v1
    kind: Service
    metadata:
      name: web
      labels: {address: 192.0.2.7}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  flags: ['--fqdn-target-template={{.Name}}.example.com:{{index .Labels "address"}}']
  expect: [web.example.com. 300 A 192.0.2.7]
- flags: ['--fqdn-template={{.Name}}.example.com', '--target-template={{.Name}}.example.net']
  expect: [web.example.com. 300 A 192.0.2.10]
