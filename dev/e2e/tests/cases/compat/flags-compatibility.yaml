title: Older controllers' annotations are read on request
markers: ignore
flags: [--source=service]
steps:
- apply:
  - apiVersion: v1
    kind: Service
    metadata:
      name: mate
      annotations: {zalando.org/dnsname: mate.example.com}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: v1
    kind: Service
    metadata:
      name: molecule
      annotations: {domainName: 'm1.example.com, m2.example.com'}
      labels: {dns: route53}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: v1
    kind: Service
    metadata:
      name: unlabelled
      annotations: {domainName: m3.example.com}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: v1
    kind: Service
    metadata:
      name: kops
      annotations: {dns.alpha.kubernetes.io/external: out.example.com, dns.alpha.kubernetes.io/internal: in.example.com}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: v1
    kind: Service
    metadata:
      name: port
      annotations: {dns.alpha.kubernetes.io/external: port.example.com}
    spec:
      type: NodePort
      ports:
      - {port: 80}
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
  expect: []
- flags: [--compatibility=mate]
  expect: [mate.example.com. 300 A 192.0.2.10]
- flags: [--compatibility=molecule]
  expect: [m1.example.com. 300 A 192.0.2.10, m2.example.com. 300 A 192.0.2.10]
- flags: [--compatibility=kops-dns-controller]
  expect: [in.example.com. 300 A 192.0.2.10, out.example.com. 300 A 192.0.2.10, port.example.com. 300 A 198.51.100.1]
