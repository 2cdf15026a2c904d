title: A NAT64 address also gives its IPv4 address
flags: [--source=ingress, '--nat64-networks=64:ff9b::/96']
steps:
- apply:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: in}
    spec:
      rules:
      - {host: in.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: '64:ff9b::c000:20a'}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: out}
    spec:
      rules:
      - {host: out.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: '2001:db8::10'}
  expect: ['a-in.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/in"', 'aaaa-in.example.com.
      300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/in"', 'aaaa-out.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/out"',
    in.example.com. 300 A 192.0.2.10, 'in.example.com. 300 AAAA 64:ff9b::c000:20a', 'out.example.com. 300 AAAA 2001:db8::10']
