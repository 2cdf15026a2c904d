{{- define "zonewright.mode" -}}
{{- $asked := or (include "zonewright.namedProvider" .) (eq .Chart.Name "external-dns") -}}
{{- .Values.mode | default (ternary "external-dns" "operator" (not (empty $asked))) -}}
{{- end }}

{{/* Not empty in operator mode. */}}
{{- define "zonewright.isOperator" -}}
{{- if eq (include "zonewright.mode" .) "operator" }}true{{ end -}}
{{- end }}

{{/* Not empty if the operator serves its admission webhook. */}}
{{- define "zonewright.hasAdmission" -}}
{{- if and (include "zonewright.isOperator" .) .Values.operator.webhook.enabled }}true{{ end -}}
{{- end }}

{{/* Older ExternalDNS charts take a plain string. */}}
{{- define "zonewright.namedProvider" -}}
{{- $provider := .Values.provider | default "" -}}
{{- if kindIs "map" $provider }}{{ $provider = $provider.name | default "" }}{{ end -}}
{{- tpl $provider . -}}
{{- end }}

{{/* Not empty if the pod has the webhook provider's sidecar. */}}
{{- define "zonewright.hasSidecar" -}}
{{- if and (eq (include "zonewright.namedProvider" .) "webhook") (kindIs "map" .Values.provider) -}}
{{- if .Values.provider.webhook.image.repository }}true{{ end -}}
{{- end -}}
{{- end }}

{{/*
In external-dns mode, objects are named as ExternalDNS's chart names them. So a release of that chart can be upgraded to
this one: a Deployment's selector cannot change, and cloud roles trust the ServiceAccount by name.
*/}}
{{- define "zonewright.defaultName" -}}
{{- if include "zonewright.isOperator" . }}zonewright{{ else }}external-dns{{ end -}}
{{- end }}

{{- define "zonewright.name" -}}
{{- .Values.nameOverride | default (include "zonewright.defaultName" .) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "zonewright.fullname" -}}
{{- $name := include "zonewright.name" . -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "zonewright.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace -}}
{{- end }}

{{- define "zonewright.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "zonewright.fullname" .) "default") -}}
{{- end }}

{{- define "zonewright.replicas" -}}
{{- if not (kindIs "invalid" .Values.replicaCount) }}{{ int .Values.replicaCount }}
{{- else if include "zonewright.isOperator" . }}2
{{- else }}1
{{- end -}}
{{- end }}

{{- define "zonewright.selector" -}}
app.kubernetes.io/name: {{ include "zonewright.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/*
An object's metadata. Takes `root`, and optionally `suffix`, `name`, `namespace`, `clusterScoped`, `labels` and
`annotations`.
*/}}
{{- define "zonewright.metadata" -}}
{{- $root := .root -}}
{{- $name := .name | default (include "zonewright.fullname" $root) -}}
{{- with .suffix }}{{ $name = print (trunc (sub 62 (len .) | int) $name | trimSuffix "-") "-" . }}{{ end -}}
{{- $standard := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (print "zonewright-" $root.Chart.Version | replace "+" "_" | trunc 63) -}}
{{- $labels := merge (include "zonewright.selector" $root | fromYaml) (.labels | default dict) ($root.Values.commonLabels | default dict) $standard -}}
metadata:
  name: {{ $name | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .namespace | default (include "zonewright.namespace" $root) | quote }}
  {{- end }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes a map and a list of its keys. Gives, as YAML, those that are set. */}}
{{- define "zonewright.fields" -}}
{{- $from := first . -}}
{{- $set := dict -}}
{{- range $key := last . }}{{ with get $from $key }}{{ $_ := set $set $key . }}{{ end }}{{ end -}}
{{- with $set }}{{ toYaml . }}{{ end -}}
{{- end }}
