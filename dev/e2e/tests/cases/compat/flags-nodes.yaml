title: Flags choose which nodes and addresses count
markers: ignore
flags: [--source=node, '--fqdn-template={{.Name}}.example.com']
steps:
- apply:
  - apiVersion: v1
    kind: Node
    metadata:
      name: n1
      labels: {node-role.kubernetes.io/node: ''}
    spec: {}
    status:
      addresses:
      - {type: InternalIP, address: 10.0.0.1}
      - {type: ExternalIP, address: 198.51.100.1}
      - {type: InternalIP, address: '2001:db8::1'}
  - apiVersion: v1
    kind: Node
    metadata: {name: n2}
    spec: {unschedulable: true}
    status:
      addresses:
      - {type: InternalIP, address: 10.0.0.2}
      - {type: ExternalIP, address: 198.51.100.2}
  expect: [n1.example.com. 300 A 198.51.100.1]
- flags: [--no-exclude-unschedulable]
  expect: [n1.example.com. 300 A 198.51.100.1, n2.example.com. 300 A 198.51.100.2]
- flags: [--expose-internal-ipv6]
  expect: [n1.example.com. 300 A 198.51.100.1, 'n1.example.com. 300 AAAA 2001:db8::1']
