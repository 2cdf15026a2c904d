{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "zonewright.metadata" (dict "root" $) }}
spec:
  podSelector:
    matchLabels:
      {{- include "zonewright.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: 7979, protocol: TCP}
        {{- if include "zonewright.hasSidecar" $ }}
        - {port: 8080, protocol: TCP}
        {{- end }}
      {{- with .httpFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if include "zonewright.hasAdmission" $ }}
    - ports:
        - {port: 9443, protocol: TCP}
    {{- end }}
    {{- if $.Values.operator.dns.enabled }}
    - ports:
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
    {{- end }}
  egress:
    {{- /* To anywhere: beside cluster DNS, the zones' own servers are asked and updated. */}}
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- range .egressPorts }}
        - {port: {{ . }}, protocol: TCP}
        {{- end }}
    {{- /* Where the clouds hand out a pod's credentials. The egress guard keeps tenants from them. */}}
    - to:
        {{- range list "169.254.169.254/32" "169.254.169.252/32" "169.254.170.23/32" "fd00:ec2::254/128" "fd00:ec2::23/128" }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
      ports:
        - {port: 80, protocol: TCP}
        - {port: 988, protocol: TCP}
    {{- with .extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- if .cilium.enabled }}
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
{{ include "zonewright.metadata" (dict "root" $) }}
spec:
  endpointSelector:
    matchLabels:
      {{- include "zonewright.selector" $ | nindent 6 }}
  egress:
    - toEntities: [kube-apiserver]
{{- end }}
{{- end }}
{{- end }}
