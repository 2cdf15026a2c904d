{{- with .Values.serviceAccount }}
{{- if .create }}
{{- $annotations := dict }}
{{- range $key, $value := .annotations }}{{ $_ := set $annotations (tpl $key $) (tpl (toString $value) $) }}{{ end }}
apiVersion: v1
kind: ServiceAccount
{{ include "zonewright.metadata" (dict "root" $ "name" (include "zonewright.serviceAccount" $) "labels" .labels "annotations" $annotations) }}
{{- if kindIs "bool" .automountServiceAccountToken }}
automountServiceAccountToken: {{ .automountServiceAccountToken }}
{{- end }}
{{- end }}
{{- end }}
