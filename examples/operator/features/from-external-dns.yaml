# A zone that ExternalDNS has written to.
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: migrated, namespace: zonewright}
spec:
  domainName: example.net
  providerRef: {name: pdns}
  allowedNamespaces: [{from: All}]
  # ExternalDNS's --txt-owner-id and --txt-prefix.
  takeOverFrom: [east]
  externalDNS: {txtPrefix: _externaldns.}
  # Remove this once ExternalDNS has stopped.
  observeOnly: true
