title: The least TTL is a default, not a floor
flags: [--source=ingress, --min-ttl=2m]
steps:
- apply:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: none}
    spec:
      rules:
      - {host: none.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: low
      annotations: {external-dns.kubernetes.io/ttl: '30'}
    spec:
      rules:
      - {host: low.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: high
      annotations: {external-dns.kubernetes.io/ttl: 1h}
    spec:
      rules:
      - {host: high.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  expect: ['a-high.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/high"', 'a-low.example.com.
      300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/low"', 'a-none.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/none"',
    high.example.com. 3600 A 192.0.2.10, low.example.com. 30 A 192.0.2.10, none.example.com. 120 A 192.0.2.10]
