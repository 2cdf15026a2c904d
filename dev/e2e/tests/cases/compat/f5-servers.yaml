title: F5 servers point at their virtual addresses
crds:
- {apiVersion: cis.f5.com/v1, kind: VirtualServer, plural: virtualservers}
- {apiVersion: cis.f5.com/v1, kind: TransportServer, plural: transportservers}
flags: [--source=f5-virtualserver, --source=f5-transportserver]
steps:
- apply:
  - apiVersion: cis.f5.com/v1
    kind: VirtualServer
    metadata: {name: web}
    spec:
      host: web.example.com
      virtualServerAddress: 192.0.2.10
      hostAliases: [alias.example.com]
    status: {status: OK, vsAddress: 192.0.2.20}
  - apiVersion: cis.f5.com/v1
    kind: TransportServer
    metadata: {name: db}
    spec: {host: db.example.com}
    status: {status: OK, vsAddress: 192.0.2.20}
  expect: ['a-alias.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=f5-virtualserver/default/web"',
    'a-db.example.com. 300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=f5-transportserver/default/db"', 'a-web.example.com.
      300 TXT "heritage=external-dns,external-dns/owner=east,external-dns/resource=f5-virtualserver/default/web"', alias.example.com. 300 A 192.0.2.10,
    db.example.com. 300 A 192.0.2.20, web.example.com. 300 A 192.0.2.10]
