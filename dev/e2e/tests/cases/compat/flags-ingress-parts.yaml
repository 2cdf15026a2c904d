title: Flags leave out an Ingress's rules, TLS hosts or annotation
markers: ignore
flags: [--source=ingress]
steps:
- apply:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: web
      annotations: {external-dns.kubernetes.io/hostname: note.example.com}
    spec:
      rules:
      - {host: rule.example.com}
      tls:
      - hosts: [tls.example.com]
    status:
      loadBalancer:
        ingress:
        - {ip: 192.0.2.10}
  flags: [--ignore-ingress-rules-spec]
  expect: [note.example.com. 300 A 192.0.2.10, tls.example.com. 300 A 192.0.2.10]
- flags: [--ignore-ingress-tls-spec]
  expect: [note.example.com. 300 A 192.0.2.10, rule.example.com. 300 A 192.0.2.10]
- flags: [--ignore-hostname-annotation, '--fqdn-template={{.Name}}.example.com']
  expect: [rule.example.com. 300 A 192.0.2.10, tls.example.com. 300 A 192.0.2.10]
- flags: [--default-targets=198.51.100.1, --force-default-targets]
  expect: [note.example.com. 300 A 198.51.100.1, rule.example.com. 300 A 198.51.100.1, tls.example.com. 300 A 198.51.100.1]
