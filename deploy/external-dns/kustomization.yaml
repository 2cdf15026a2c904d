apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - zonewright.yaml
images:
  - name: zonewright
    # Where you pushed the image.
    newName: zonewright
configMapGenerator:
  - name: external-dns
    namespace: external-dns
    # Any flag, as its EXTERNAL_DNS_* variable.
    literals:
      - EXTERNAL_DNS_PDNS_SERVER=http://powerdns.powerdns.svc:8081
      - EXTERNAL_DNS_DOMAIN_FILTER=example.com
      - EXTERNAL_DNS_TXT_OWNER_ID=my-cluster
      - EXTERNAL_DNS_POLICY=upsert-only
