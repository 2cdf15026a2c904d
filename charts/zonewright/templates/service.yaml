{{- if .Values.service.enabled }}
apiVersion: v1
kind: Service
{{ include "zonewright.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  {{- with include "zonewright.fields" (list .Values.service (list "ipFamilies" "ipFamilyPolicy")) }}
  {{- . | nindent 2 }}
  {{- end }}
  selector:
    {{- include "zonewright.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http, protocol: TCP}
    {{- if include "zonewright.hasSidecar" . }}
    - {name: http-webhook, port: {{ .Values.provider.webhook.service.port }}, targetPort: http-webhook, protocol: TCP}
    {{- end }}
{{- end }}
{{- if .Values.operator.dns.enabled }}
{{- with .Values.operator.dns.service }}
---
apiVersion: v1
kind: Service
{{ include "zonewright.metadata" (dict "root" $ "suffix" "dns" "annotations" .annotations) }}
spec:
  type: {{ .type }}
  {{- with .spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  selector:
    {{- include "zonewright.selector" $ | nindent 4 }}
  ports:
    - {name: dns, port: {{ .port }}, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: {{ .port }}, targetPort: dns-tcp, protocol: TCP}
{{- end }}
{{- end }}
