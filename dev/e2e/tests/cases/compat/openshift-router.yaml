title: One OpenShift router is followed
markers: ignore
crds:
- {apiVersion: route.openshift.io/v1, kind: Route, plural: routes}
flags: [--source=openshift-route]
steps:
- apply:
  - apiVersion: route.openshift.io/v1
    kind: Route
    metadata: {name: web}
    spec: {host: web.example.com}
    status:
      ingress:
      - host: web.example.com
        routerName: outer
        routerCanonicalHostname: outer.example.net
        conditions:
        - {type: Admitted, status: 'True'}
      - host: web.example.com
        routerName: inner
        routerCanonicalHostname: inner.example.net
        conditions:
        - {type: Admitted, status: 'True'}
  expect: [web.example.com. 300 CNAME outer.example.net.]
- flags: [--openshift-router-name=inner]
  expect: [web.example.com. 300 CNAME inner.example.net.]
- flags: [--openshift-router-name=other]
  expect: []
