{{- /* No rule covers a status: proofs, hostnames and zone ids are kept there. */}}
{{- if and .Values.rbac.create .Values.rbac.aggregate (include "zonewright.isOperator" .) }}
{{- $tenants := list "cloudflaretunnels" "dnsproviders" "dnsrecords" "dnszones" "domains" "httpproxies" }}
{{- $view := dict "suffix" "view" "roles" (list "view") "resources" (append $tenants "dnsconnectors") "verbs" (list "get" "list" "watch") }}
{{- $edit := dict "suffix" "edit" "roles" (list "edit" "admin") "resources" $tenants "verbs" (list "get" "list" "watch" "create" "update" "patch" "delete" "deletecollection") }}
{{- range list $view $edit }}
{{- $labels := dict }}
{{- range .roles }}{{ $_ := set $labels (print "rbac.authorization.k8s.io/aggregate-to-" .) "true" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "zonewright.metadata" (dict "root" $ "suffix" .suffix "clusterScoped" true "labels" $labels) }}
rules:
  - apiGroups: [zonewright.dev]
    resources: {{ toJson .resources }}
    verbs: {{ toJson .verbs }}
{{- end }}
{{- end }}
