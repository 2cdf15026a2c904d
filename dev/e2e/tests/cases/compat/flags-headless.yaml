title: Flags choose a headless Service's pods and addresses
markers: ignore
flags: [--source=service]
steps:
- apply:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      labels: {app: db}
    spec:
      containers:
      - {name: app, image: app}
      hostname: db-0
    status:
      phase: Running
      podIP: 10.1.0.1
      podIPs:
      - {ip: 10.1.0.1}
      hostIP: 198.51.100.1
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-1
      labels: {app: db}
    spec:
      containers:
      - {name: app, image: app}
    status:
      phase: Running
      podIP: 10.1.0.2
      podIPs:
      - {ip: 10.1.0.2}
      hostIP: 198.51.100.2
  - apiVersion: v1
    kind: Service
    metadata:
      name: db
      annotations: {external-dns.kubernetes.io/hostname: db.example.com}
    spec:
      clusterIP: None
      selector: {app: db}
      ports:
      - {port: 80}
  - apiVersion: discovery.k8s.io/v1
    kind: EndpointSlice
    metadata:
      name: db-1
      labels: {kubernetes.io/service-name: db}
    addressType: IPv4
    endpoints:
    - addresses: [10.1.0.1]
      conditions: {ready: true}
      targetRef: {kind: Pod, name: db-0, namespace: default}
    - addresses: [10.1.0.2]
      conditions: {ready: false}
      targetRef: {kind: Pod, name: db-1, namespace: default}
  - apiVersion: v1
    kind: Service
    metadata:
      name: web
      annotations: {external-dns.kubernetes.io/hostname: web.example.com}
    spec:
      type: LoadBalancer
      ports:
      - {port: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  flags: [--publish-host-ip]
  expect: [db-0.db.example.com. 300 A 198.51.100.1, db.example.com. 300 A 198.51.100.1, web.example.com. 300 A 192.0.2.10]
- flags: [--always-publish-not-ready-addresses]
  expect: [db-0.db.example.com. 300 A 10.1.0.1, db.example.com. 300 A 10.1.0.1, db.example.com. 300 A 10.1.0.2, web.example.com. 300 A 192.0.2.10]
- flags: [--publish-host-ip, --always-publish-not-ready-addresses]
  expect: [db-0.db.example.com. 300 A 198.51.100.1, db.example.com. 300 A 198.51.100.1, db.example.com. 300 A 198.51.100.2, web.example.com. 300
      A 192.0.2.10]
- flags: [--service-type-filter=LoadBalancer]
  expect: [web.example.com. 300 A 192.0.2.10]
