# shellcheck shell=bash
# Plugs into the cluster's CoreDNS, changes a record, rolls back an unknown plugin and unplugs, while a pod keeps
# looking up a cluster name. Needs the Deployment and ConfigMap `coredns` in kube-system, and an image with busybox.

readonly BUSYBOX_IMAGE=${BUSYBOX_IMAGE:-busybox:stable} CHANGES=10
system() { kubectl --namespace kube-system "$@"; }
installation() {
  system get configmap coredns -o 'jsonpath={.data}'
  system get deployment coredns -o 'jsonpath={.spec.template}'
}
rolled_out() { system rollout status deployment/coredns --timeout "${PATIENCE}s" >/dev/null; }
coredns_pods() {
  system get pods --selector k8s-app=kube-dns -o go-template='{{range .items}}{{if not .metadata.deletionTimestamp -}}
    {{.metadata.name}} {{(index .status.containerStatuses 0).restartCount}} {{end}}{{end}}'
}
ready() { k get dnsconnector coredns -o "jsonpath={.status.conditions[0].$1}"; }
reads() { ready message && [[ $(ready reason) == "$1" && $(ready message) == *"${2:-}"* ]]; }
in_pod() { k exec asker -- sh -c "$1"; }
# Through the cluster's DNS Service, and so several times, to meet every pod.
await_address() { # ADDRESS
  in_pod "echo asking && timeout $PATIENCE sh -c 'right=0; while [ \$right -lt 5 ]; do
    if nslookup -type=a www.e2e.test. | grep -qF $1; then right=\$((right + 1)); else right=0; usleep 20000; fi; done' && echo answered"
}
publish() { # ADDRESS
  k apply -f - >/dev/null <<END
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: www}
spec: {records: [{name: www.e2e.test, type: A, values: [$1]}]}
END
}

# A CoreDNS without kubeadm's lameduck stops before kube-proxy has heard, and so drops queries in anybody's rollout.
# It needs kubeadm's slow probe with it, since /ready is closed for that long at each reload.
corefile=$(system get configmap coredns -o 'jsonpath={.data.Corefile}')
if [[ $corefile != *lameduck* ]]; then
  say "giving CoreDNS kubeadm's lameduck and readiness probe"
  system create configmap coredns --dry-run=client -o json \
    --from-literal "Corefile=${corefile/health/$'health {\nlameduck 5s\n}'}" >"$WORK/lameduck.json"
  system patch configmap coredns --patch-file "$WORK/lameduck.json" >/dev/null
  system patch deployment coredns --patch \
    '{"spec": {"template": {"spec": {"containers": [{"name": "coredns", "readinessProbe": {"periodSeconds": 10}}]}}}}' >/dev/null
  system delete pods --selector k8s-app=kube-dns >/dev/null
fi
rolled_out
original=$(installation)
install_chart --set crds.keep=false,operator.connector.enabled=true
k apply -f - >/dev/null <<END
apiVersion: v1
kind: Pod
metadata: {name: asker}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: asker
      image: $BUSYBOX_IMAGE
      imagePullPolicy: IfNotPresent
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      command:
        - sh
        - -c
        - |
          while usleep 50000; do
            reply=\$(nslookup -type=a kubernetes.default.svc.cluster.local. 2>&1)
            case \$reply in *Name:*) echo answered ;; *) echo FAILED \$reply ;; esac
          done
END
k wait --for condition=Ready pod/asker --timeout "${PATIENCE}s" >/dev/null

k apply -f - >/dev/null <<END
apiVersion: zonewright.dev/v1alpha1
kind: DNSConnector
metadata: {name: coredns}
spec: {plugins: [errors]}
---
apiVersion: zonewright.dev/v1alpha1
kind: DNSZone
metadata: {name: e2e}
spec:
  domainName: e2e.test
  providerRef: {kind: DNSConnector, name: coredns}
END
publish 192.0.2.100
await "plugged in, and the record is Ready" k wait --for condition=Ready dnsrecords.zonewright.dev/www --timeout 5s
await_address 192.0.2.100 >/dev/null
rolled_out

pods=$(coredns_pods)
times=()
for ((change = 1; change <= CHANGES; change++)); do
  # The asking starts first, so that kubectl's own start is not counted.
  exec {asking}< <(await_address "192.0.2.$((100 + change))")
  read -r _ <&"$asking"
  publish "192.0.2.$((100 + change))"
  started=${EPOCHREALTIME/./}
  read -r _ <&"$asking" || die "change $change was not answered"
  exec {asking}<&-
  times+=($(((${EPOCHREALTIME/./} - started) / 1000)))
done
mapfile -t times < <(printf '%s\n' "${times[@]}" | sort -n)
((times[CHANGES / 2] <= 5000)) || die "most changes took over 5 s; in ms: ${times[*]}"
say "ok: from a record's change to its answer, in ms: ${times[*]}"

k patch dnsconnector coredns --type merge --patch '{"spec": {"plugins": ["banana"]}}' >/dev/null
await "banana is rolled back, in CoreDNS's words" reads UpdateError "Unknown directive 'banana'"
[[ $(coredns_pods) == "$pods" ]] || die "pods restarted: $pods became $(coredns_pods)"
say "ok: no pod restarted"
system rollout restart deployment/coredns >/dev/null
rolled_out
await_address "192.0.2.$((100 + CHANGES))" >/dev/null
say "ok: pods that start afterwards come up, and serve the zone"
system patch deployment coredns --type merge \
  --patch '{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": null}}}}}' >/dev/null

k delete dnsconnector/coredns dnszones.zonewright.dev/e2e --timeout "${PATIENCE}s" >/dev/null
rolled_out
[[ $(installation) == "$original" ]] || die "unplugging left $(installation)"
[[ $(kubectl get configmaps --all-namespaces -o name) != */zonewright-* ]] || die "unplugging left a ConfigMap"
say "ok: unplugged, and CoreDNS is as it was"

k logs asker --timestamps >"$WORK/look-ups"
grep -q answered "$WORK/look-ups" || die "the query loop did not run"
! grep -q FAILED "$WORK/look-ups" || die "look-ups of a cluster name failed: $(grep FAILED "$WORK/look-ups")"
say "ok: all $(wc -l <"$WORK/look-ups") look-ups of a cluster name were answered"
