title: A Kong TCPIngress points at its load balancer
crds:
- {apiVersion: configuration.konghq.com/v1beta1, kind: TCPIngress, plural: tcpingresses}
flags: [--source=kong-tcpingress]
steps:
- apply:
  - apiVersion: configuration.konghq.com/v1beta1
    kind: TCPIngress
    metadata:
      name: db
      annotations: {external-dns.kubernetes.io/hostname: note.example.com}
    spec:
      rules:
      - host: db.example.com
        port: 9000
        backend: {serviceName: db, servicePort: 80}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  expect: ['a-db.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=tcpingress/default/db"', 'a-note.example.com.
      300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=tcpingress/default/db"', db.example.com. 300 A 192.0.2.10,
    note.example.com. 300 A 192.0.2.10]
