# Every pod setting of ExternalDNS's chart, and one typo.
domainFilter: example.com
provider:
  name: webhook
  webhook:
    image: {repository: registry.test/webhook, tag: v1}
    args: [--verbose]
    env: [{name: TOKEN, value: x}]
    extraVolumeMounts: [{name: cache, mountPath: /cache}]
    resources: {limits: {memory: 32Mi}}
    securityContext: &restricted {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    serviceMonitor: {interval: 1m}
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
global: {imagePullSecrets: [{name: pull}]}
commonLabels: {team: dns}
serviceAccount: {name: dns, labels: {a: b}, annotations: {example.com/role: "{{ .Release.Name }}"}}
rbac: {additionalPermissions: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]}
service: {port: 80, annotations: {a: b}, ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}
secretConfiguration: {enabled: true, mountPath: /etc/dns/ns, subPath: ns, data: {ns: "{{ .Release.Namespace }}"}}
deploymentAnnotations: {a: b}
deploymentStrategy: {type: RollingUpdate}
revisionHistoryLimit: 0
podDisruptionBudget: {enabled: true, maxUnavailable: 50%}
podLabels: {a: b}
podAnnotations: {a: b}
shareProcessNamespace: true
priorityClassName: system-cluster-critical
terminationGracePeriodSeconds: 0
dnsPolicy: None
dnsConfig: {nameservers: [192.0.2.53]}
hostAliases: [{ip: 192.0.2.1, hostnames: [api.test]}]
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
initContainers: [{name: init, image: registry.test/init, securityContext: *restricted}]
extraContainers: [{name: extra, image: registry.test/extra, securityContext: *restricted}]
extraVolumes: [{name: cache, emptyDir: {}}]
extraVolumeMounts: [{name: cache, mountPath: /cache}]
networkPolicy:
  httpFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  extraEgress: [{ports: [{port: 853}]}]
