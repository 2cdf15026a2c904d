# shellcheck shell=bash
# ExternalDNS's values, installed before the Secret and PowerDNS exist.

create_powerdns_service
install_chart --values - <<EOF
provider: {name: pdns}
policy: sync
txtOwnerId: e2e.test
txtPrefix: _externaldns.
domainFilters: [e2e.test]
extraArgs: ["--pdns-server=http://$PDNS_IP:8081"]
env:
  - name: EXTERNAL_DNS_PDNS_API_KEY
    valueFrom: {secretKeyRef: {name: powerdns, key: api-key}}
EOF
publish_ingress web.e2e.test 192.0.2.10
await "the log names the missing key file" has_logged /var/run/zonewright/pdns/api-key

k create secret generic powerdns --from-literal api-key=e2e >/dev/null
# The kubelet would notice within a minute or two; a change to the pod makes it look now.
k annotate pods --selector app.kubernetes.io/instance=zonewright e2e=secret >/dev/null
await "the log names the absent PowerDNS" has_logged "(WARN|ERROR).*$PDNS_IP"

start_powerdns e2e.test
await "the Ingress is answered" answers "$PORT" web.e2e.test 192.0.2.10
publish_ingress web.e2e.test 192.0.2.11
await "its new address is answered" answers "$PORT" web.e2e.test 192.0.2.11
k delete ingress web >/dev/null
await "its record goes with it" answers "$PORT" web.e2e.test ""
