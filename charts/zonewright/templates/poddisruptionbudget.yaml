{{- $enabled := .Values.podDisruptionBudget.enabled }}
{{- if kindIs "bool" $enabled | ternary $enabled (gt (include "zonewright.replicas" . | int) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "zonewright.metadata" (dict "root" .) }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "zonewright.selector" . | nindent 6 }}
{{- end }}
