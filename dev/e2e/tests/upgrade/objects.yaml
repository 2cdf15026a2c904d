# What the release was asked for. The first three documents serve the second cluster too.
apiVersion: v1
kind: Secret
metadata: {name: pdns, namespace: zonewright}
stringData: {key: pdns-test-key}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: pdns, namespace: zonewright}
spec: {powerdns: {url: "$PDNS_URL", apiKeySecretRef: {name: pdns, key: key}}}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: example, namespace: zonewright}
spec:
  domainName: example.com
  providerRef: {name: pdns}
  verify: {servers: ["$PDNS_DNS"]}
  allowedNamespaces: [{from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: shop}}}]
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: plain, namespace: shop}
spec:
  records:
  - {name: plain.example.com, type: A, ttl: 60, values: [192.0.2.1]}
  - {name: plain.example.com, type: AAAA, values: ["2001:db8::1"]}
  - {name: www.example.com, type: CNAME, values: [plain.example.com.]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: apex, namespace: zonewright}
spec:
  records:
  - {name: example.com, type: A, values: [192.0.2.2]}
  - {name: example.com, type: MX, values: [10 plain.example.com.]}
  - {name: example.com, type: TXT, values: [v=spf1 -all]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: delegation, namespace: zonewright}
spec:
  records:
  - {name: sub.example.com, type: NS, values: [ns.sub.example.com.]}
  - {name: ns.sub.example.com, type: A, values: [127.0.0.54]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: adopted, namespace: zonewright}
spec:
  adopt: true
  records: [{name: adopted.example.com, type: A, values: [192.0.2.3]}]
---
# 127.0.0.2 fails its check. The second cluster has 127.0.0.3, with priority 2.
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: shared, namespace: zonewright}
spec:
  records:
  - name: shared.example.com
    type: A
    values: [127.0.0.1, 127.0.0.2]
    routing: {priority: 1}
    healthCheck: {protocol: HTTP, port: "$CHECK_PORT", interval: 2s, timeout: 2s}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: one, namespace: shop}
spec: {rules: [{host: merged.example.com}, {host: "*.apps.example.com"}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.4}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: two, namespace: shop}
spec: {rules: [{host: merged.example.com}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.5}]}}
---
# It loses its address.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: held, namespace: shop}
spec: {rules: [{host: held.example.com}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.6}]}}
---
# It is deleted while the operator is down.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: braked, namespace: shop}
spec:
  rules: [{host: b01.example.com}, {host: b02.example.com}, {host: b03.example.com}, {host: b04.example.com},
          {host: b05.example.com}, {host: b06.example.com}, {host: b07.example.com}, {host: b08.example.com},
          {host: b09.example.com}, {host: b10.example.com}, {host: b11.example.com}, {host: b12.example.com}]
status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}
---
# The zone has no grant for this namespace, which the `external-dns` command serves.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: old, namespace: legacy}
spec: {rules: [{host: old.example.com}, {host: "*.old.example.com"}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.8}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    .:11953 {
        bind {$POD_IP}
        errors
        reload 2s 1s
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec:
  replicas: 1
  selector: {matchLabels: {app: coredns}}
  template:
    metadata: {labels: {app: coredns}}
    spec:
      containers:
      - {name: coredns, image: coredns, args: [-conf, /etc/coredns/Corefile], volumeMounts: [{name: config, mountPath: /etc/coredns}]}
      volumes: [{name: config, configMap: {name: coredns, items: [{key: Corefile, path: Corefile}]}}]
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSConnector
metadata: {name: coredns, namespace: kube-system}
spec: {configMap: {name: coredns}, workload: {name: coredns}, nameServerAddresses: [127.0.53.1]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: internal, namespace: kube-system}
spec: {domainName: internal.example, providerRef: {kind: DNSConnector, name: coredns}}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: db, namespace: kube-system}
spec: {records: [{name: db.internal.example, type: A, values: [192.0.2.9]}]}
