# zonewright.yaml is the chart, rendered with these values.
provider: {name: pdns}
sources: [service, ingress]
env:
  - name: EXTERNAL_DNS_PDNS_API_KEY
    valueFrom: {secretKeyRef: {name: powerdns, key: api-key}}
envFrom:
  - configMapRef: {name: external-dns}
