title: Flags choose which Gateways a route follows
markers: ignore
flags: [--source=gateway-httproute]
steps:
- apply:
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata:
      name: outer
      labels: {side: outer}
    spec:
      gatewayClassName: edge
      listeners:
      - {name: a, protocol: HTTP, port: 80}
    status:
      addresses:
      - {type: IPAddress, value: 192.0.2.10}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata:
      name: inner
      labels: {side: inner}
    spec:
      gatewayClassName: edge
      listeners:
      - {name: a, protocol: HTTP, port: 80}
    status:
      addresses:
      - {type: IPAddress, value: 10.0.0.10}
  - apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: web}
    spec:
      parentRefs:
      - {name: outer}
      - {name: inner}
      hostnames: [web.example.com]
    status:
      parents:
      - parentRef: {name: outer}
        controllerName: example.com/edge
        conditions:
        - {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: '2026-01-01T00:00:00Z'}
      - parentRef: {name: inner}
        controllerName: example.com/edge
        conditions:
        - {type: Accepted, status: 'True', reason: Accepted, message: '', lastTransitionTime: '2026-01-01T00:00:00Z'}
  expect: [web.example.com. 300 A 10.0.0.10, web.example.com. 300 A 192.0.2.10]
- flags: [--gateway-label-filter=side=outer]
  expect: [web.example.com. 300 A 192.0.2.10]
- flags: [--gateway-name=inner]
  expect: [web.example.com. 300 A 10.0.0.10]
- flags: [--gateway-namespace=kube-system]
  expect: []
