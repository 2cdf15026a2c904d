{{- /* Not in crds/, which Helm never upgrades and cannot leave out by a value. */ -}}
{{- if and (include "zonewright.isOperator" .) .Values.crds.install }}
{{- range regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 }}
{{- with $crd := fromYaml . }}
{{- if $.Values.crds.keep }}
{{- $_ := merge $crd.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- end }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
