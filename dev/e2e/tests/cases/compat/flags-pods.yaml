title: Pods are published under one domain
markers: ignore
flags: [--source=pod, --pod-source-domain=pods.example.com]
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
    kind: Pod
    metadata:
      name: on-host
      labels: {app: db}
    spec:
      containers:
      - {name: app, image: app}
      nodeName: n1
      hostNetwork: true
    status:
      phase: Running
      podIP: 10.0.0.1
      podIPs:
      - {ip: 10.0.0.1}
      hostIP: 10.0.0.1
  - apiVersion: v1
    kind: Pod
    metadata:
      name: inside
      labels: {app: db}
    spec:
      containers:
      - {name: app, image: app}
      nodeName: n1
    status:
      phase: Running
      podIP: 10.1.0.2
      podIPs:
      - {ip: 10.1.0.2}
      hostIP: 10.0.0.1
  - apiVersion: v1
    kind: Pod
    metadata:
      name: aimed
      annotations: {external-dns.kubernetes.io/target: 192.0.2.7}
      labels: {app: db}
    spec:
      containers:
      - {name: app, image: app}
      nodeName: n1
    status:
      phase: Running
      podIP: 10.1.0.3
      podIPs:
      - {ip: 10.1.0.3}
      hostIP: 10.0.0.1
  expect: [aimed.pods.example.com. 300 A 192.0.2.7, inside.pods.example.com. 300 A 10.1.0.2, on-host.pods.example.com. 300 A 10.0.0.1]
- flags: [--ignore-non-host-network-pods]
  expect: [on-host.pods.example.com. 300 A 10.0.0.1]
