{{- if include "zonewright.hasAdmission" . }}
{{- $service := include "zonewright.metadata" (dict "root" . "suffix" "admission") }}
apiVersion: v1
kind: Service
{{ $service }}
spec:
  selector:
    {{- include "zonewright.selector" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission, protocol: TCP}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "zonewright.metadata" (dict "root" . "clusterScoped" true "annotations" .Values.operator.webhook.annotations) }}
webhooks:
  - name: validate.zonewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    {{- /* The controllers report the same faults, so an operator that is down must block nobody. */}}
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        name: {{ (fromYaml $service).metadata.name | quote }}
        namespace: {{ include "zonewright.namespace" . | quote }}
        path: /validate
      {{- with .Values.operator.webhook.caBundle }}
      caBundle: {{ b64enc . | quote }}
      {{- end }}
    {{- /* The operator's own writes never wait for it. */}}
    matchConditions:
      - name: not-the-operator
        expression: {{ printf "request.userInfo.username != 'system:serviceaccount:%s:%s'" (include "zonewright.namespace" .) (include "zonewright.serviceAccount" .) | quote }}
    rules:
      - apiGroups: [zonewright.dev]
        apiVersions: [v1alpha1]
        resources: [dnsproviders, dnsrecords, dnszones, domains, httpproxies]
        operations: [CREATE, UPDATE]
      - apiGroups: [zonewright.dev]
        apiVersions: [v1alpha1]
        resources: [domains]
        operations: [DELETE]
{{- end }}
