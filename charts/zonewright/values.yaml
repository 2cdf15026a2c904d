# `operator` runs `zonewright run`, configured by DNSProvider and DNSZone resources.
# `external-dns` runs `zonewright external-dns`, configured by ExternalDNS's own values.
# Unset, it is `external-dns` if `provider` is named or the chart is aliased `external-dns`, and otherwise `operator`.
mode:

image:
  # Where you pushed the image built from the project's Dockerfile.
  repository: zonewright
  # Default: the chart's appVersion.
  tag:
  # sha256:...; wins over the tag.
  digest:
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  imagePullSecrets: []

logLevel: info
logFormat: text
# What to read, by ExternalDNS's source names. RBAC follows this list.
# Default: service and ingress; in operator mode also DNSRecords, DNSEndpoints and the Gateway API, and this adds to them.
sources:
# A list of arguments, or a map in which null gives --key, a boolean --key or --no-key, and a list repeats the flag.
# Values are templates.
extraArgs:
env: []
envFrom: []

## Operator mode

operator:
  # Default: unique to this cluster and namespace. Set it if a rebuilt cluster should keep its records.
  ownerId:
  # Where the operator may read Secrets, and protect those in use with a finalizer.
  # `cluster` lets tenants bring DNSProviders of their own; `namespace` is the operator's own only.
  secretAccess: cluster
  connector:
    # Lets DNSConnectors edit ConfigMaps, workloads and pods in this namespace and in the operator's own.
    enabled: false
    # Where the cluster's CoreDNS is.
    namespace: kube-system
  tunnels:
    # Lets CloudflareTunnels have their Secrets and Deployments, in the namespaces that secretAccess covers.
    enabled: false
  # HTTPProxies; see docs/custom-hostnames.md. A class lets the operator write Gateways, routes and Services anywhere.
  proxy:
    gatewayClass:
    # Generated hostnames go below it.
    domain:
    # A ClusterIssuer of cert-manager. Default: no HTTPS.
    certificateIssuer:
    # NAMESPACE/NAME of a Gateway that all proxies share. Default: each gets its own.
    gateway:
    # The ports of their listeners. Default: 80 and 443.
    httpPort:
    httpsPort:
  # Refuses faulty objects when they are applied. It fails open.
  webhook:
    enabled: true
    # A kubernetes.io/tls Secret for FULLNAME-admission.NAMESPACE.svc. Default: the operator makes and renews its own.
    certificateSecret:
    # With certificateSecret: its authority, as PEM, unless one of the annotations has it injected.
    caBundle:
    annotations: {}
  # The name server of the `builtin` provider.
  dns:
    enabled: false
    service:
      type: ClusterIP
      port: 53
      annotations: {}
      # More fields of the Service's spec, such as externalTrafficPolicy.
      spec: {}
crds:
  # Installs and upgrades our CRDs, in operator mode.
  install: true
  # Leaves them, and so every DNSZone and DNSRecord, when the release is uninstalled.
  keep: true

## external-dns mode: these mean what they do in ExternalDNS's chart

provider:
  # Default: aws.
  name:
  # The sidecar of provider `webhook`.
  webhook:
    image: {repository: null, tag: null, pullPolicy: IfNotPresent}
    args: []
    env: []
    extraVolumeMounts: []
    resources: {}
    securityContext: {}
    livenessProbe:
      httpGet: {path: /healthz, port: http-webhook}
      initialDelaySeconds: 10
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {path: /healthz, port: http-webhook}
      timeoutSeconds: 5
    service: {port: 8080}
    # Takes the endpoint settings of serviceMonitor.
    serviceMonitor: {}
# sync, upsert-only or create-only. Default: upsert-only, with a warning.
policy:
registry:
txtOwnerId:
txtPrefix:
txtSuffix:
domainFilters: []
excludeDomains: []
labelFilter:
annotationFilter:
annotationPrefix:
managedRecordTypes: []
interval:
triggerLoopOnEvent: false
# Reads one namespace (sourceNamespace, or else the release's), under a Role.
namespaced: false
sourceNamespace:
gatewayNamespace:
enableGatewayListenerSets: false
# Files for a Secret of the release's own, mounted at mountPath.
secretConfiguration: {enabled: false, mountPath: null, subPath: null, data: {}}

## Identity

nameOverride:
fullnameOverride:
namespaceOverride:
commonLabels: {}
serviceAccount:
  create: true
  name:
  labels: {}
  # Keys and values are templates.
  annotations: {}
  automountServiceAccountToken: true
rbac:
  create: true
  # In operator mode, let the roles view, edit and admin use our kinds.
  aggregate: true
  additionalPermissions: []

## Pods

# Default: 2 in operator mode, where one leads and the others stand by; 1 in external-dns mode, which allows no more.
replicaCount:
# Default: RollingUpdate in operator mode, Recreate in external-dns mode.
deploymentStrategy: {}
deploymentAnnotations: {}
revisionHistoryLimit:
podDisruptionBudget:
  # Default: on with more than one replica.
  enabled:
  maxUnavailable: 1
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  fsGroup: 65534
  seccompProfile: {type: RuntimeDefault}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  requests: {cpu: 10m, memory: 32Mi}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
automountServiceAccountToken: true
shareProcessNamespace: false
priorityClassName:
terminationGracePeriodSeconds:
dnsPolicy:
dnsConfig:
hostAliases: []
nodeSelector: {}
tolerations: []
# A pod affinity term or spread constraint with no labelSelector selects this release's pods.
affinity: {}
# Default: several replicas prefer different nodes.
topologySpreadConstraints: []
initContainers: []
extraContainers: []
extraVolumes: []
extraVolumeMounts: []

## Monitoring

# Metrics, probes and the status page.
service:
  enabled: true
  port: 7979
  annotations: {}
  ipFamilies: []
  ipFamilyPolicy:
serviceMonitor:
  enabled: false
  namespace:
  additionalLabels: {}
  annotations: {}
  targetLabels: []
  interval:
  scrapeTimeout:
  scheme:
  tlsConfig: {}
  bearerTokenFile:
  relabelings: []
  metricRelabelings: []
# Alerts. They select the series that the ServiceMonitor collects.
prometheusRule:
  enabled: false
  namespace:
  additionalLabels: {}
  # Names of alerts to leave out.
  disabled: []
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  namespace:
  labels: {grafana_dashboard: "1"}
  annotations: {}

## Network policy

networkPolicy:
  enabled: false
  # Peers that may reach the HTTP port. Empty allows all.
  httpFrom: []
  # TCP ports that the pod may call anywhere, beside DNS: the API server, cloud APIs and PowerDNS.
  egressPorts: [443, 6443, 8081]
  # More egress rules, as in a NetworkPolicy.
  extraEgress: []
  # Under Cilium, no ipBlock matches the API server. This adds a CiliumNetworkPolicy that allows its entity.
  cilium:
    enabled: false
