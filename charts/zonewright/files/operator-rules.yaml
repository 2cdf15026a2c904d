# What the operator may do, beside reading its sources.
everywhere:
  - apiGroups: [zonewright.dev]
    resources: [dnsproviders, dnszones, dnsconnectors]
    verbs: [list, watch, patch]
  # Derived DNSRecords are made and removed by the operator.
  - apiGroups: [zonewright.dev]
    resources: [dnsrecords]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [zonewright.dev]
    resources: [dnsproviders/status, dnszones/status, dnsrecords/status, dnsconnectors/status]
    verbs: [update]
  - apiGroups: [zonewright.dev]
    resources: [cloudflaretunnels]
    verbs: [get, list, watch, patch]
  - apiGroups: [zonewright.dev]
    resources: [cloudflaretunnels/status]
    verbs: [update]
  # Grants select namespaces by label, and the default owner id comes from kube-system's UID.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
ownNamespace:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
# Where operator.secretAccess says. Each Secret in use is watched by name, and gets a finalizer.
secrets:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, patch]
# With operator.tunnels.enabled, where operator.secretAccess says.
tunnels:
  - apiGroups: [zonewright.dev]
    resources: [cloudflaretunnels]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, update, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list, watch, create, update, delete]
# With operator.connector.enabled, in CoreDNS's namespace and the operator's own.
connector:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list, watch, patch]
  # Leads from a pod to its Deployment.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  # An annotation makes the kubelet refresh a pod's files.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  # CoreDNS says only in its log that it has refused a configuration.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
