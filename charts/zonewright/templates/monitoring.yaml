{{- $name := include "zonewright.fullname" . }}
{{- $namespace := include "zonewright.namespace" . }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
{{- $settings := list "interval" "scrapeTimeout" "scheme" "tlsConfig" "bearerTokenFile" "relabelings" "metricRelabelings" }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "zonewright.metadata" (dict "root" $ "namespace" .namespace "labels" .additionalLabels "annotations" .annotations) }}
spec:
  jobLabel: app.kubernetes.io/instance
  namespaceSelector:
    matchNames: [{{ quote $namespace }}]
  selector:
    matchLabels:
      {{- include "zonewright.selector" $ | nindent 6 }}
  {{- with .targetLabels }}
  targetLabels: {{ toJson . }}
  {{- end }}
  endpoints:
    - port: http
      path: /metrics
      {{- include "zonewright.fields" (list . $settings) | nindent 6 }}
    {{- if include "zonewright.hasSidecar" $ }}
    - port: http-webhook
      path: /metrics
      {{- include "zonewright.fields" (list $.Values.provider.webhook.serviceMonitor $settings) | nindent 6 }}
    {{- end }}
{{- end }}
{{- end }}
{{- with $rule := .Values.prometheusRule }}
{{- if .enabled }}
{{- $ours := printf "namespace=%q,service=%q" $namespace $name }}
{{- $alerts := list }}
{{- $unknown := .disabled | default list }}
{{- range $.Files.Get "files/alerts.yaml" | fromYamlArray }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $rule.disabled) }}{{ $alerts = append $alerts (set . "expr" (replace "OURS" $ours .expr)) }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (print "prometheusRule.disabled names no alert of this chart: " (join ", " .)) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "zonewright.metadata" (dict "root" $ "namespace" .namespace "labels" .additionalLabels) }}
spec:
  groups:
    - name: zonewright
      rules:
        {{- toYaml $alerts | nindent 8 }}
{{- end }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "zonewright.metadata" (dict "root" $ "suffix" "dashboard" "namespace" .namespace "labels" .labels "annotations" .annotations) }}
data:
  zonewright.json: {{ $.Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
{{- end }}
