# A zone that several teams share. Only a DNSZone in the operator's namespace can grant.
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: shared, namespace: zonewright}
spec:
  domainName: example.org
  providerRef: {name: pdns}
  allowedNamespaces:
    # Addresses at any free name, for namespaces with this label.
    - from: Selector
      selector: {matchLabels: {dns: shared}}
    # The mail records, for the namespace `mail` alone.
    - from: Selector
      selector: {matchLabels: {kubernetes.io/metadata.name: mail}}
      names: [example.org, _dmarc.example.org]
      types: [MX, TXT]
