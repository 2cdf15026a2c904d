{{- /* Refuses values that would do nothing, or harm. */ -}}
{{- if include "zonewright.isOperator" . }}
{{- $advice := "is a value of external-dns mode: name a provider or set mode to external-dns, or else remove it" }}
{{- range $key := concat (include "zonewright.flagsByValue" . | fromYaml | keys | sortAlpha) (list "namespaced" "sourceNamespace") }}
{{- if get $.Values $key }}{{ fail (print $key " " $advice) }}{{ end }}
{{- end }}
{{- if include "zonewright.namedProvider" . }}{{ fail "provider is a value of external-dns mode: the operator takes DNSProvider resources" }}{{ end }}
{{- with .Values.operator.proxy }}
{{- if and (or .gatewayClass .domain .certificateIssuer .gateway .httpPort .httpsPort) (not (and .gatewayClass .domain)) }}{{ fail "operator.proxy needs both gatewayClass and domain" }}{{ end }}
{{- end }}
{{- with .Values.operator.webhook }}
{{- if and .caBundle (not .certificateSecret) }}{{ fail "operator.webhook.caBundle needs certificateSecret" }}{{ end }}
{{- if and .certificateSecret (not (or .caBundle .annotations)) }}{{ fail "operator.webhook.certificateSecret needs caBundle, or annotations that have it injected" }}{{ end }}
{{- end }}
{{- else }}
{{- if values .Values.operator.proxy | compact }}{{ fail "operator.proxy needs operator mode" }}{{ end }}
{{- if gt (include "zonewright.replicas" . | int) 1 }}{{ fail "replicaCount must be 0 or 1 in external-dns mode, which elects no leader" }}{{ end }}
{{- if and .Values.txtPrefix .Values.txtSuffix }}{{ fail "set txtPrefix or txtSuffix, not both" }}{{ end }}
{{- if .Values.operator.ownerId }}{{ fail "operator.ownerId is a value of operator mode: use txtOwnerId" }}{{ end }}
{{- if .Values.operator.dns.enabled }}{{ fail "operator.dns needs operator mode" }}{{ end }}
{{- if and (eq (include "zonewright.namedProvider" .) "webhook") (not (include "zonewright.hasSidecar" .)) (not .Values.extraContainers) (not (regexMatch "(?i)webhook.provider.url" (toJson (list .Values.extraArgs .Values.env)))) }}
{{- fail "provider webhook needs provider.webhook.image.repository, a sidecar in extraContainers, or --webhook-provider-url" }}
{{- end }}
{{- end }}
{{- if and .Values.networkPolicy.cilium.enabled (not .Values.networkPolicy.enabled) }}
{{- fail "networkPolicy.cilium needs networkPolicy.enabled: alone, it would cut the pod off from DNS and its provider" }}
{{- end }}
{{- if and .Values.serviceMonitor.enabled (not .Values.service.enabled) }}{{ fail "serviceMonitor needs service.enabled" }}{{ end }}
{{- if and .Values.secretConfiguration.enabled (not .Values.secretConfiguration.mountPath) }}{{ fail "secretConfiguration needs a mountPath" }}{{ end }}
