{{/* The pod's affinity and spread constraints. A term with no labelSelector gets the release's. */}}
{{- define "zonewright.scheduling" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) -}}
{{- $spread := deepCopy (.Values.topologySpreadConstraints | default list) -}}
{{- if and (not $spread) (gt (include "zonewright.replicas" . | int) 1) -}}
{{- $spread = list (dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway") -}}
{{- end -}}
{{- $terms := $spread -}}
{{- range $rules := pick $affinity "podAffinity" "podAntiAffinity" -}}
{{- $terms = concat $terms (dig "requiredDuringSchedulingIgnoredDuringExecution" list $rules) -}}
{{- range $rules.preferredDuringSchedulingIgnoredDuringExecution }}{{ $terms = append $terms .podAffinityTerm }}{{ end -}}
{{- end -}}
{{- range $terms -}}
{{- if not (hasKey . "labelSelector") }}{{ $_ := set . "labelSelector" (dict "matchLabels" (include "zonewright.selector" $ | fromYaml)) }}{{ end -}}
{{- end -}}
{{- $all := dict "affinity" $affinity "topologySpreadConstraints" $spread -}}
{{- include "zonewright.fields" (list $all (keys $all)) -}}
{{- end }}
