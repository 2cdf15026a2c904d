{{/* ExternalDNS's values that become one flag each, or one for each item. */}}
{{- define "zonewright.flagsByValue" -}}
annotationFilter: annotation-filter
annotationPrefix: annotation-prefix
domainFilters: domain-filter
enableGatewayListenerSets: gateway-listener-sets
excludeDomains: exclude-domains
gatewayNamespace: gateway-namespace
interval: interval
labelFilter: label-filter
managedRecordTypes: managed-record-types
policy: policy
registry: registry
triggerLoopOnEvent: events
txtOwnerId: txt-owner-id
txtPrefix: txt-prefix
txtSuffix: txt-suffix
{{- end }}

{{/* Takes a flag's name and its value. Gives list items. */}}
{{- define "zonewright.flag" -}}
{{- $name := first . }}
{{- $value := last . }}
{{- if kindIs "slice" $value }}
{{- range $value }}{{ include "zonewright.flag" (list $name (kindIs "bool" . | ternary (toString .) .)) }}{{ end }}
{{- else if kindIs "invalid" $value }}
- {{ print "--" $name | toJson }}
{{- else if kindIs "bool" $value }}
- {{ print ($value | ternary "--" "--no-") $name | toJson }}
{{- else }}
{{- /* toJson keeps a large number out of exponent form. */}}
- {{ print "--" $name "=" (kindIs "string" $value | ternary $value (toJson $value)) | toJson }}
{{- end }}
{{- end }}

{{- define "zonewright.extraArgs" -}}
{{- $arguments := .Values.extraArgs | default list }}
{{- if kindIs "map" $arguments }}
{{- $items := "" }}
{{- range $name, $value := $arguments }}{{ $items = print $items (include "zonewright.flag" (list $name $value)) }}{{ end }}
{{- $arguments = fromYamlArray $items }}
{{- end }}
{{- range $arguments }}
- {{ tpl . $ | toJson }}
{{- end }}
{{- end }}

{{/* The sources in use, as a YAML list. */}}
{{- define "zonewright.sources" -}}
{{- if include "zonewright.isOperator" . -}}
{{- $native := list "dnsrecord" "service" "ingress" "crd" "gateway" "gateway-httproute" "gateway-grpcroute" "gateway-tlsroute" "gateway-tcproute" "gateway-udproute" -}}
{{- concat $native (.Values.sources | default list) | uniq | toYaml -}}
{{- else -}}
{{- kindIs "slice" .Values.sources | ternary .Values.sources (list "service" "ingress") | toYaml -}}
{{- end -}}
{{- end }}

{{/*
A variable from a Secret holds the pod back while the Secret is absent, and never follows a change. So PowerDNS's key is
mounted instead, unless something else refers to the variable. Gives its secretKeyRef as YAML, or nothing.
*/}}
{{- define "zonewright.mountedApiKey" -}}
{{- $variable := "EXTERNAL_DNS_PDNS_API_KEY" -}}
{{- $others := toJson (list .Values.extraArgs .Values.env) -}}
{{- if and (eq (include "zonewright.namedProvider" .) "pdns") (not (contains (printf "$(%s)" $variable) $others)) (not (contains "pdns-api-key" (toJson .Values.extraArgs))) -}}
{{- range .Values.env }}{{ if eq .name $variable }}{{ with dig "valueFrom" "secretKeyRef" nil . }}{{ toYaml . }}{{ end }}{{ end }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "zonewright.arguments" -}}
{{- if include "zonewright.isOperator" . }}
- run
{{- include "zonewright.flag" (list "namespace" (include "zonewright.namespace" .)) }}
- --http-address=:7979
{{- with .Values.operator.ownerId }}{{ include "zonewright.flag" (list "owner-id" .) }}{{ end }}
{{- include "zonewright.flag" (list "coredns-namespace" .Values.operator.connector.namespace) }}
{{- if .Values.operator.dns.enabled }}
- --dns-address=:5353
{{- end }}
{{- range $key, $flag := dict "gatewayClass" "gateway-class" "domain" "proxy-domain" "certificateIssuer" "certificate-issuer" "gateway" "proxy-gateway" "httpPort" "proxy-http-port" "httpsPort" "proxy-https-port" }}
{{- with get $.Values.operator.proxy $key }}{{ include "zonewright.flag" (list $flag .) }}{{ end }}
{{- end }}
{{- if .Values.operator.webhook.enabled }}
- --webhook-address=:9443
{{- if .Values.operator.webhook.certificateSecret }}
- --webhook-cert-dir=/var/run/zonewright/admission
{{- else }}
{{- include "zonewright.flag" (list "webhook-configuration" (include "zonewright.fullname" .)) }}
{{- end }}
{{- end }}
{{- with .Values.sources }}{{ include "zonewright.flag" (list "source" .) }}{{ end }}
{{- else }}
- external-dns
{{- include "zonewright.flag" (list "provider" (include "zonewright.namedProvider" . | default "aws")) }}
{{- include "zonewright.flag" (list "source" (include "zonewright.sources" . | fromYamlArray)) }}
{{- range $key, $flag := include "zonewright.flagsByValue" . | fromYaml }}
{{- with get $.Values $key }}{{ include "zonewright.flag" (list $flag .) }}{{ end }}
{{- end }}
{{- if .Values.namespaced }}
{{- include "zonewright.flag" (list "namespace" (.Values.sourceNamespace | default (include "zonewright.namespace" .))) }}
{{- end }}
{{- if include "zonewright.mountedApiKey" . }}
- --pdns-api-key-file=/var/run/zonewright/pdns/api-key
{{- end }}
{{- end }}
{{- include "zonewright.flag" (list "log-level" .Values.logLevel) }}
{{- include "zonewright.flag" (list "log-format" .Values.logFormat) }}
{{- include "zonewright.extraArgs" . }}
{{- end }}
