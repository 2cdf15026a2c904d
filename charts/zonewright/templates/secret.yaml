{{- if .Values.secretConfiguration.enabled }}
apiVersion: v1
kind: Secret
{{ include "zonewright.metadata" (dict "root" .) }}
data:
  {{- range $name, $contents := .Values.secretConfiguration.data }}
  {{ quote $name }}: {{ tpl $contents $ | b64enc | quote }}
  {{- end }}
{{- end }}
