# shellcheck shell=bash
# Two replicas, with a zone on PowerDNS and one on the built-in server.

install_chart --set crds.keep=false,operator.dns.enabled=true
create_powerdns_service
start_powerdns e2e.test
powerdns_port=$PORT

k apply -f - >/dev/null <<EOF
apiVersion: v1
kind: Secret
metadata: {name: powerdns}
stringData: {api-key: e2e}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: powerdns}
spec:
  powerdns: {url: "http://$PDNS_IP:8081", apiKeySecretRef: {name: powerdns, key: api-key}}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: powerdns}
spec:
  domainName: e2e.test
  providerRef: {name: powerdns}
  verify: {servers: ["$PDNS_IP:5300"]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSProvider
metadata: {name: builtin}
spec: {builtin: {}}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: builtin}
spec:
  domainName: builtin.test
  providerRef: {name: builtin}
EOF

publish_ingress web.e2e.test 192.0.2.10
await "its DNSRecord is Ready" k wait --for condition=Ready dnsrecords.zonewright.dev \
  --selector zonewright.dev/source-name=web --timeout 5s
answers "$powerdns_port" web.e2e.test 192.0.2.10 >/dev/null || die "Ready, but not answered"
assert_healthy_pods

leader=$(k get lease -o 'jsonpath={.items[0].spec.holderIdentity}')
k delete pod "${leader%%_*}" >/dev/null
publish_ingress web.builtin.test 192.0.2.11
await "the next leader removes the old name" answers "$powerdns_port" web.e2e.test ""
k rollout status deployment/zonewright --timeout "${PATIENCE}s" >/dev/null
for pod in $(k get pods --selector app.kubernetes.io/instance=zonewright -o name); do
  forward "$pod" 5353
  await "$pod answers for the built-in zone" answers "$PORT" web.builtin.test 192.0.2.11
done

k delete secret/powerdns dnsproviders.zonewright.dev/{powerdns,builtin} dnszones.zonewright.dev/{powerdns,builtin} \
  --timeout "${PATIENCE}s" >/dev/null
say "ok: the Secret, providers and zones are deleted together"
