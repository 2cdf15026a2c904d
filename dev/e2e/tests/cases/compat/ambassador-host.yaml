title: An Ambassador Host points at its Service's address
crds:
- {apiVersion: getambassador.io/v3alpha1, kind: Host, plural: hosts}
flags: [--source=ambassador-host]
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
  - apiVersion: getambassador.io/v3alpha1
    kind: Host
    metadata:
      name: web
      annotations: {external-dns.ambassador-service: default/edge}
    spec: {hostname: web.example.com}
  expect: ['a-web.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=host/default/web"', web.example.com.
      300 A 192.0.2.10]
