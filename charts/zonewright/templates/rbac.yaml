{{- /* Takes `root`, `rules`, `suffix` and `namespace`. With no namespace, the role is cluster-wide. */ -}}
{{- define "zonewright.grant" }}
{{- if .rules }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "zonewright.metadata" (dict "root" .root "suffix" .suffix "namespace" .namespace "clusterScoped" (empty .namespace)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ (fromYaml $metadata).metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "zonewright.serviceAccount" .root | quote }}
    namespace: {{ include "zonewright.namespace" .root | quote }}
{{- end }}
{{- end }}

{{- /* Takes a list of `plural.group`. Gives rules that let them be read. */ -}}
{{- define "zonewright.readRules" }}
{{- $byGroup := dict }}
{{- range . | uniq | sortAlpha }}
{{- $parts := splitn "." 2 . }}
{{- $group := $parts._1 | default "" }}
{{- $_ := set $byGroup $group (append (get $byGroup $group | default list) $parts._0) }}
{{- end }}
{{- range $group, $resources := $byGroup }}
- {apiGroups: [{{ quote $group }}], resources: {{ toJson $resources }}, verbs: [list, watch]}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $isOperator := include "zonewright.isOperator" . }}
{{- $own := include "zonewright.namespace" . }}
{{- $known := .Files.Get "files/source-resources.yaml" | fromYaml }}
{{- $read := list }}
{{- range include "zonewright.sources" . | fromYamlArray }}
{{- if not (hasKey $known .) }}{{ fail (printf "sources: %q is not one of %s" . (keys $known | sortAlpha | join ", ")) }}{{ end }}
{{- $read = concat $read (get $known .) }}
{{- end }}
{{- $gateways := "gateways.gateway.networking.k8s.io" }}
{{- $listenerSets := "listenersets.gateway.networking.k8s.io" }}
{{- $arguments := toJson .Values.extraArgs }}
{{- if not (or $isOperator .Values.enableGatewayListenerSets (contains "gateway-listener-sets" $arguments)) }}
{{- $read = without $read $listenerSets }}
{{- end }}
{{- if not $isOperator }}
{{- $read = without $read "ingressclasses.networking.k8s.io" "gatewayclasses.gateway.networking.k8s.io" "dnszones.zonewright.dev" }}
{{- end }}
{{- $more := .Values.rbac.additionalPermissions | default list }}

{{- if $isOperator }}
{{- $rules := .Files.Get "files/operator-rules.yaml" | fromYaml }}
{{- $secrets := eq .Values.operator.secretAccess "cluster" | ternary "everywhere" "ownNamespace" }}
{{- $_ := set $rules $secrets (concat (get $rules $secrets) $rules.secrets) }}
{{- if .Values.operator.tunnels.enabled }}
{{- $_ := set $rules $secrets (concat (get $rules $secrets) $rules.tunnels) }}
{{- end }}
{{- if .Values.operator.proxy.gatewayClass }}{{ $more = concat $rules.proxy $more }}{{ end }}
{{- if and .Values.operator.webhook.enabled (not .Values.operator.webhook.certificateSecret) }}
{{- $name := include "zonewright.fullname" . }}
{{- $more = append $more (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list "validatingwebhookconfigurations") "resourceNames" (list $name) "verbs" (list "get" "update")) }}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") }}
{{- $certificate := list (merge (dict "verbs" (list "create")) $secret) (merge (dict "verbs" (list "update") "resourceNames" (list (print $name "-tls"))) $secret) }}
{{- $_ := set $rules "ownNamespace" (concat $rules.ownNamespace $certificate) }}
{{- end }}
{{- include "zonewright.grant" (dict "root" . "rules" (concat (include "zonewright.readRules" $read | fromYamlArray) $rules.everywhere $more)) }}
{{- include "zonewright.grant" (dict "root" . "namespace" $own "rules" $rules.ownNamespace) }}
{{- if .Values.operator.connector.enabled }}
{{- range list $own .Values.operator.connector.namespace | uniq }}
{{- include "zonewright.grant" (dict "root" $ "suffix" "connector" "namespace" . "rules" $rules.connector) }}
{{- end }}
{{- end }}

{{- else }}
{{- if contains "events-emit" $arguments }}
{{- $more = append $more (dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create")) }}
{{- end }}
{{- if has "dnsendpoints.externaldns.k8s.io" $read }}
{{- $more = append $more (dict "apiGroups" (list "externaldns.k8s.io") "resources" (list "dnsendpoints") "verbs" (list "get")) }}
{{- $more = append $more (dict "apiGroups" (list "externaldns.k8s.io") "resources" (list "dnsendpoints/status") "verbs" (list "update")) }}
{{- end }}
{{- $namespace := "" }}
{{- if .Values.namespaced }}
{{- $namespace = .Values.sourceNamespace | default $own }}
{{- if has $gateways $read }}
{{- /* Routes' parents may be elsewhere: in gatewayNamespace, or else anywhere. */}}
{{- if has $listenerSets $read }}
{{- /* A ListenerSet may be in any namespace, whatever its Gateway's. */}}
{{- include "zonewright.grant" (dict "root" . "suffix" "listenersets" "namespace" "" "rules" (include "zonewright.readRules" (list $listenerSets) | fromYamlArray)) }}
{{- end }}
{{- $parents := concat (list $gateways) (empty .Values.gatewayNamespace | ternary (list "namespaces") list) }}
{{- include "zonewright.grant" (dict "root" . "suffix" "gateway" "namespace" .Values.gatewayNamespace "rules" (include "zonewright.readRules" $parents | fromYamlArray)) }}
{{- end }}
{{- $read = without $read "nodes" "namespaces" $gateways $listenerSets }}
{{- end }}
{{- include "zonewright.grant" (dict "root" . "namespace" $namespace "rules" (concat (include "zonewright.readRules" $read | fromYamlArray) $more)) }}
{{- end }}
{{- end }}
