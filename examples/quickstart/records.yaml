# Edit an address and save: the next answer has it.
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata:
  name: company
spec:
  records:
    - {name: www.example.com, type: A, ttl: 60, values: [192.0.2.10]}
    - {name: www.example.com, type: AAAA, ttl: 60, values: ["2001:db8::10"]}
    # The apex cannot be a CNAME, so an ALIAS gives it the addresses of www.
    - {name: example.com, type: ALIAS, values: [www.example.com]}
    - {name: example.com, type: MX, values: [10 mail.example.com]}
    - {name: example.com, type: TXT, values: [v=spf1 mx -all]}
    - {name: mail.example.com, type: A, values: [192.0.2.25]}
    - {name: ns1.example.com, type: A, values: [127.0.0.1]}
