{{- $isOperator := include "zonewright.isOperator" . }}
{{- $apiKey := include "zonewright.mountedApiKey" . | fromYaml }}
{{- $env := list }}
{{- range .Values.env }}
{{- if not (and $apiKey (eq .name "EXTERNAL_DNS_PDNS_API_KEY")) }}{{ $env = append $env . }}{{ end }}
{{- end }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- with $apiKey }}
{{- $secret := dict "secretName" .name "optional" true "items" (list (dict "key" .key "path" "api-key")) }}
{{- $volumes = append $volumes (dict "name" "pdns-api-key" "secret" $secret) }}
{{- $mounts = append $mounts (dict "name" "pdns-api-key" "mountPath" "/var/run/zonewright/pdns" "readOnly" true) }}
{{- end }}
{{- with and (include "zonewright.hasAdmission" .) .Values.operator.webhook.certificateSecret }}
{{- $volumes = append $volumes (dict "name" "admission" "secret" (dict "secretName" .)) }}
{{- $mounts = append $mounts (dict "name" "admission" "mountPath" "/var/run/zonewright/admission" "readOnly" true) }}
{{- end }}
{{- with .Values.secretConfiguration }}
{{- if .enabled }}
{{- $mount := dict "name" "secrets" "mountPath" (tpl .mountPath $) }}
{{- with .subPath }}{{ $_ := set $mount "subPath" (tpl . $) }}{{ end }}
{{- $mounts = append $mounts $mount }}
{{- $volumes = append $volumes (dict "name" "secrets" "secret" (dict "secretName" (include "zonewright.fullname" $))) }}
{{- $_ := set $annotations "checksum/secret" (tpl (toYaml .data) $ | sha256sum) }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "zonewright.metadata" (dict "root" . "annotations" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ include "zonewright.replicas" . }}
  {{- if not (kindIs "invalid" .Values.revisionHistoryLimit) }}
  revisionHistoryLimit: {{ int .Values.revisionHistoryLimit }}
  {{- end }}
  strategy:
    {{- .Values.deploymentStrategy | default (dict "type" (empty $isOperator | ternary "Recreate" "RollingUpdate")) | toYaml | nindent 4 }}
  selector:
    matchLabels:
      {{- include "zonewright.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "zonewright.selector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "zonewright.serviceAccount" . | quote }}
      {{- if kindIs "bool" .Values.automountServiceAccountToken }}
      automountServiceAccountToken: {{ .Values.automountServiceAccountToken }}
      {{- end }}
      {{- /* A Service named external-dns would otherwise set EXTERNAL_DNS_* variables. */}}
      enableServiceLinks: false
      {{- if not (kindIs "invalid" .Values.terminationGracePeriodSeconds) }}
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      {{- end }}
      {{- $pod := dict "securityContext" .Values.podSecurityContext "volumes" $volumes "imagePullSecrets" (.Values.imagePullSecrets | default .Values.global.imagePullSecrets) }}
      {{- $pod = merge $pod (pick .Values "shareProcessNamespace" "priorityClassName" "dnsPolicy" "dnsConfig" "hostAliases" "nodeSelector" "tolerations" "initContainers") (include "zonewright.scheduling" . | fromYaml) }}
      {{- include "zonewright.fields" (list $pod (keys $pod)) | nindent 6 }}
      containers:
        - name: {{ include "zonewright.defaultName" . }}
          {{- with .Values.image }}
          image: {{ print .repository (empty .digest | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            {{- include "zonewright.arguments" . | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 7979, protocol: TCP}
            {{- if include "zonewright.hasAdmission" . }}
            - {name: admission, containerPort: 9443, protocol: TCP}
            {{- end }}
            {{- if .Values.operator.dns.enabled }}
            - {name: dns, containerPort: 5353, protocol: UDP}
            - {name: dns-tcp, containerPort: 5353, protocol: TCP}
            {{- end }}
          {{- $container := merge (dict "env" $env "volumeMounts" $mounts) (pick .Values "envFrom" "securityContext" "resources" "livenessProbe" "readinessProbe") }}
          {{- include "zonewright.fields" (list $container (keys $container)) | nindent 10 }}
        {{- if include "zonewright.hasSidecar" . }}
        {{- with .Values.provider.webhook }}
        - name: webhook
          image: {{ print .image.repository ":" (required "provider.webhook.image.tag is needed" .image.tag) | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          ports:
            - {name: http-webhook, containerPort: 8080, protocol: TCP}
          {{- $sidecar := merge (dict "volumeMounts" .extraVolumeMounts) (pick . "args" "env" "securityContext" "resources" "livenessProbe" "readinessProbe") }}
          {{- include "zonewright.fields" (list $sidecar (keys $sidecar)) | nindent 10 }}
        {{- end }}
        {{- end }}
        {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
