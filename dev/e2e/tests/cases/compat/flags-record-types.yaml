title: An excluded type is neither written nor deleted
flags: [--source=ingress]
steps:
- apply:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: both}
    spec:
      rules:
      - {host: both.example.com}
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
        - {ip: '2001:db8::10'}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: named}
    spec:
      rules:
      - {host: named.example.com}
    status:
      loadBalancer:
        ingress:
        - {hostname: lb.example.net}
  flags: [--exclude-record-types=AAAA]
  expect: ['a-both.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/both"', both.example.com.
      300 A 192.0.2.10, 'cname-named.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/named"',
    named.example.com. 300 CNAME lb.example.net.]
- expect: ['a-both.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/both"', 'aaaa-both.example.com.
      300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/both"', both.example.com. 300 A 192.0.2.10,
    'both.example.com. 300 AAAA 2001:db8::10', 'cname-named.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/named"',
    named.example.com. 300 CNAME lb.example.net.]
- flags: [--exclude-record-types=AAAA, --exclude-record-types=CNAME]
  expect: ['a-both.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/both"', 'aaaa-both.example.com.
      300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/both"', both.example.com. 300 A 192.0.2.10,
    'both.example.com. 300 AAAA 2001:db8::10', 'cname-named.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=ingress/default/named"',
    named.example.com. 300 CNAME lb.example.net.]
