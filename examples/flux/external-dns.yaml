# zonewright in ExternalDNS's place, writing to PowerDNS.
#
# The Flux Kustomization that applies this sets, under postBuild.substitute:
#   FQDN      this installation's domain, which is also its owner id
#   REGISTRY  where you pushed the image and the chart, such as registry.example.com/platform
#
# There is no dependsOn. While PowerDNS or the Secret is not there, the pod waits and logs which.
apiVersion: v1
kind: Namespace
metadata:
  name: external-dns
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: zonewright
  namespace: external-dns
spec:
  type: oci
  url: oci://${REGISTRY}/charts
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: external-dns
  namespace: external-dns
spec:
  interval: 15m
  chart:
    spec:
      chart: zonewright
      version: 0.1.0
      sourceRef:
        kind: HelmRepository
        name: zonewright
  install:
    remediation:
      retries: 3
  values:
    image:
      repository: ${REGISTRY}/zonewright
    provider:
      name: pdns
    sources: [service, ingress]
    policy: sync
    txtOwnerId: ${FQDN}
    txtPrefix: _externaldns.
    domainFilters:
      - ${FQDN}
    extraArgs:
      - --pdns-server=http://powerdns.powerdns.svc:8081
    env:
      - name: EXTERNAL_DNS_PDNS_API_KEY
        valueFrom:
          secretKeyRef:
            name: powerdns-api-credentials
            key: api-key
    networkPolicy:
      enabled: true
      # Turn this on under Cilium.
      cilium:
        enabled: false
