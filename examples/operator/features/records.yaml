# Records that no Ingress or Service gives. In the zone's own namespace they need no grant.
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: company, namespace: zonewright}
spec:
  # Deleting this DNSRecord leaves its records in DNS.
  deletionPolicy: Retain
  records:
    - {name: www.example.com, type: A, ttl: 60, values: [192.0.2.10]}
    - {name: mail.example.com, type: A, values: [192.0.2.25]}
    - {name: example.com, type: MX, values: [10 mail.example.com]}
    - {name: example.com, type: TXT, values: [v=spf1 mx -all]}
