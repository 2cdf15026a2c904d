# Generated; CONTRIBUTING.md says how.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "zonewright"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: "zonewright"
      app.kubernetes.io/instance: "zonewright"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "zonewright"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
automountServiceAccountToken: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsproviders.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: DNSProvider
    plural: dnsproviders
    shortNames:
    - zwp
    singular: dnsprovider
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A DNS server or cloud account that holds zones, and the credentials
          for it.
        properties:
          spec:
            description: The back end, of which there is exactly one.
            properties:
              azure:
                description: Azure DNS or Azure Private DNS, in one resource group.
                properties:
                  ambient:
                    description: |-
                      Use the operator's own credentials: a secret in `AZURE_*` variables, workload identity, or a
                      managed identity. Only for DNSProviders in the operator's namespace.
                    nullable: true
                    type: boolean
                  audience:
                    description: 'Whom tokens are for, on Azure Stack. Default: the
                      cloud''s Resource Manager.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                  authorityURL:
                    description: 'Microsoft Entra''s URL. Default: the cloud''s.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https://
                    type: string
                  caSecretRef:
                    description: 'PEM certificates of the authorities to trust. Default:
                      the system''s.'
                    nullable: true
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  clientID:
                    description: 'The application or managed identity. With `ambient`,
                      default: `AZURE_CLIENT_ID`.'
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  clientSecretRef:
                    description: The application's client secret.
                    nullable: true
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  cloud:
                    description: 'Which of Azure''s clouds. Default: `AzurePublicCloud`.'
                    enum:
                    - AzurePublicCloud
                    - AzureUSGovernmentCloud
                    - AzureChinaCloud
                    nullable: true
                    type: string
                  resourceGroup:
                    description: The resource group that holds the zones.
                    maxLength: 253
                    minLength: 1
                    type: string
                  subscriptionID:
                    description: The subscription that holds the zones.
                    maxLength: 253
                    minLength: 1
                    type: string
                  tenantID:
                    description: 'The Microsoft Entra tenant. With `ambient`, default:
                      `AZURE_TENANT_ID`.'
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  url:
                    description: 'Resource Manager''s URL. Default: the cloud''s.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                  visibility:
                    description: 'Which zones to reach: Azure DNS''s, Private DNS''s,
                      or both. Default: `Public`.'
                    enum:
                    - Public
                    - Private
                    - Both
                    - null
                    nullable: true
                    type: string
                required:
                - resourceGroup
                - subscriptionID
                type: object
                x-kubernetes-validations:
                - message: 'give either clientSecretRef or ambient: true'
                  rule: has(self.clientSecretRef) != (has(self.ambient) && self.ambient)
                - message: clientSecretRef needs tenantID and clientID
                  rule: '!has(self.clientSecretRef) || (has(self.tenantID) && has(self.clientID))'
              builtin:
                description: |-
                  The operator's own name server, which every replica runs on `--dns-address`. Only for
                  DNSProviders in the operator's namespace.
                type: object
              cloudflare:
                description: A Cloudflare account.
                properties:
                  accountID:
                    description: Limits the zones to this account's. Needed to create
                      zones and tunnels.
                    nullable: true
                    pattern: ^[0-9a-f]{32}$
                    type: string
                  apiTokenSecretRef:
                    description: |-
                      An API token with Zone Read and DNS Edit; to create and delete zones, Zone Edit; for
                      tunnels, Cloudflare Tunnel Edit.
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  batchSize:
                    description: 'The most changes in one call. Default: 200, the
                      limit of free zones.'
                    format: uint16
                    maximum: 3500
                    minimum: 1
                    nullable: true
                    type: integer
                  comment:
                    description: The comment of records that have none of their own.
                    maxLength: 500
                    nullable: true
                    type: string
                  proxied:
                    description: 'Proxy the names that do not say otherwise. Default:
                      false.'
                    nullable: true
                    type: boolean
                  tunnelNamespaces:
                    description: |-
                      In the operator's namespace: the other namespaces that may create tunnels in this account,
                      or `*` for all.
                    items:
                      maxLength: 63
                      minLength: 1
                      type: string
                    maxItems: 1000
                    type: array
                  url:
                    description: 'The API''s URL. Default: `https://api.cloudflare.com/client/v4`.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                required:
                - apiTokenSecretRef
                type: object
              etcd:
                description: The etcd that CoreDNS's `etcd` plugin reads.
                properties:
                  prefix:
                    description: 'The plugin''s `path`. Default: `/skydns`.'
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  tls:
                    description: Settings for `https` URLs.
                    nullable: true
                    properties:
                      caSecretRef:
                        description: 'PEM certificates of the authorities to trust.
                          Default: the system''s.'
                        nullable: true
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      client:
                        description: A certificate to show to the server.
                        nullable: true
                        properties:
                          certificateSecretRef:
                            description: The certificate and its chain, in PEM.
                            properties:
                              key:
                                description: The key within the Secret.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The name of the Secret.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          keySecretRef:
                            description: Its private key, in PEM.
                            properties:
                              key:
                                description: The key within the Secret.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The name of the Secret.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - certificateSecretRef
                        - keySecretRef
                        type: object
                      serverName:
                        description: 'The name that the server''s certificate must
                          have. Default: its host.'
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
                  urls:
                    description: The members' client URLs, such as `http://etcd:2379`.
                      The next is tried when one fails.
                    items:
                      maxLength: 2048
                      pattern: ^https?://
                      type: string
                    maxItems: 8
                    minItems: 1
                    type: array
                  user:
                    description: Whom to log in as, if etcd has authentication on.
                    nullable: true
                    properties:
                      name:
                        description: The user's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      passwordSecretRef:
                        description: The user's password.
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - name
                    - passwordSecretRef
                    type: object
                required:
                - urls
                type: object
              google:
                description: Google Cloud DNS, in one project.
                properties:
                  ambient:
                    description: |-
                      Use the operator's own Application Default Credentials, such as workload identity. Only for
                      DNSProviders in the operator's namespace.
                    nullable: true
                    type: boolean
                  keySecretRef:
                    description: A JSON key of type `service_account`.
                    nullable: true
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  project:
                    description: 'The zones'' project. Default: the key''s, or with
                      `ambient` the one that the operator runs in.'
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  url:
                    description: 'The API''s URL. Default: `https://dns.googleapis.com`.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'give either keySecretRef or ambient: true'
                  rule: has(self.keySecretRef) != (has(self.ambient) && self.ambient)
              powerdns:
                description: A PowerDNS Authoritative Server, through its HTTP API.
                properties:
                  apiKeySecretRef:
                    description: The server's `api-key`.
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  caSecretRef:
                    description: 'PEM certificates of the authorities to trust for
                      an `https` URL. Default: the system''s.'
                    nullable: true
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  geoIP:
                    description: Says that the server has the `geoip` back end with
                      a database, which `routing.geo` needs.
                    type: boolean
                  healthChecks:
                    description: |-
                      Allows `healthCheck.byProvider`, with which the name servers probe the addresses that
                      records list.
                    type: boolean
                  serverID:
                    description: 'The server id in the API''s paths. Default: `localhost`.'
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  url:
                    description: Where the API listens, such as `http://pdns:8081`.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must start with http:// or https://
                      rule: self.startsWith('http://') || self.startsWith('https://')
                required:
                - apiKeySecretRef
                - url
                type: object
              rfc2136:
                description: A name server that takes dynamic updates by RFC 2136,
                  such as BIND.
                properties:
                  servers:
                    description: |-
                      The primary servers, each as `host` or `host:port`. The next is tried when one fails. The
                      default port is 53, or 853 with `tls`.
                    items:
                      maxLength: 260
                      minLength: 1
                      type: string
                    maxItems: 8
                    minItems: 1
                    type: array
                  tls:
                    description: Connects by DNS over TLS. Give `{}` to trust the
                      system's authorities.
                    nullable: true
                    properties:
                      caSecretRef:
                        description: 'PEM certificates of the authorities to trust.
                          Default: the system''s.'
                        nullable: true
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      client:
                        description: A certificate to show to the server.
                        nullable: true
                        properties:
                          certificateSecretRef:
                            description: The certificate and its chain, in PEM.
                            properties:
                              key:
                                description: The key within the Secret.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The name of the Secret.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          keySecretRef:
                            description: Its private key, in PEM.
                            properties:
                              key:
                                description: The key within the Secret.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The name of the Secret.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - certificateSecretRef
                        - keySecretRef
                        type: object
                      serverName:
                        description: 'The name that the server''s certificate must
                          have. Default: its host.'
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
                  transfers:
                    description: |-
                      Whether zones may be transferred. If false, only the wanted names are read, so a name whose
                      object went while the operator was down stays. Default: true.
                    nullable: true
                    type: boolean
                  tsig:
                    description: The key that signs updates and transfers. Without
                      it nothing is signed.
                    nullable: true
                    properties:
                      algorithm:
                        description: 'The key''s algorithm. Default: `hmac-sha256`.'
                        enum:
                        - hmac-sha1
                        - hmac-sha224
                        - hmac-sha256
                        - hmac-sha384
                        - hmac-sha512
                        nullable: true
                        type: string
                      keyName:
                        description: The key's name at the server.
                        maxLength: 254
                        minLength: 1
                        type: string
                      secretRef:
                        description: The key's secret, in base64 as `tsig-keygen`
                          prints it.
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - keyName
                    - secretRef
                    type: object
                required:
                - servers
                type: object
              route53:
                description: Amazon Route 53, in one AWS account.
                properties:
                  accessKey:
                    description: The keys of an IAM user.
                    nullable: true
                    properties:
                      idSecretRef:
                        description: The access key id.
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      keySecretRef:
                        description: The secret access key.
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      sessionTokenSecretRef:
                        description: The session token of temporary keys.
                        nullable: true
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - idSecretRef
                    - keySecretRef
                    type: object
                  ambient:
                    description: |-
                      Use the operator's own credentials: IRSA, Pod Identity, the node's role or `AWS_*`
                      variables. Only for DNSProviders in the operator's namespace.
                    nullable: true
                    type: boolean
                  evaluateTargetHealth:
                    description: 'Aliases follow their target''s health, unless they
                      say otherwise. Default: true.'
                    nullable: true
                    type: boolean
                  preferCNAME:
                    description: 'Keep a CNAME to an AWS host name, where it would
                      become an alias. Default: false.'
                    nullable: true
                    type: boolean
                  region:
                    description: |-
                      Chooses the partition (China, GovCloud) and the STS endpoint. Default: `us-east-1`, or with
                      `ambient` the operator's.
                    nullable: true
                    pattern: ^[a-z0-9-]{1,40}$
                    type: string
                  role:
                    description: A role to assume with those credentials.
                    nullable: true
                    properties:
                      arn:
                        description: Such as `arn:aws:iam::123456789012:role/dns`.
                        maxLength: 2048
                        pattern: '^arn:'
                        type: string
                      externalID:
                        description: The external id that the role's trust policy
                          asks for.
                        maxLength: 1224
                        minLength: 2
                        nullable: true
                        type: string
                    required:
                    - arn
                    type: object
                  stsURL:
                    description: 'The URL of STS, for `role`. Default: the region''s.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                  url:
                    description: 'Route 53''s URL. Default: the partition''s.'
                    maxLength: 2048
                    nullable: true
                    pattern: ^https?://
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'give either accessKey or ambient: true'
                  rule: has(self.accessKey) != (has(self.ambient) && self.ambient)
              webhook:
                description: A provider that speaks ExternalDNS's webhook protocol.
                properties:
                  timeoutSeconds:
                    description: 'How long one call may take. Default: 30.'
                    format: int32
                    maximum: 600
                    minimum: 1
                    nullable: true
                    type: integer
                  tls:
                    description: Settings for an `https` URL.
                    nullable: true
                    properties:
                      caSecretRef:
                        description: 'PEM certificates of the authorities to trust.
                          Default: the system''s.'
                        nullable: true
                        properties:
                          key:
                            description: The key within the Secret.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The name of the Secret.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      client:
                        description: A certificate to show to the server.
                        nullable: true
                        properties:
                          certificateSecretRef:
                            description: The certificate and its chain, in PEM.
                            properties:
                              key:
                                description: The key within the Secret.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The name of the Secret.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                          keySecretRef:
                            description: Its private key, in PEM.
                            properties:
                              key:
                                description: The key within the Secret.
                                maxLength: 253
                                minLength: 1
                                type: string
                              name:
                                description: The name of the Secret.
                                maxLength: 253
                                minLength: 1
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                            required:
                            - key
                            - name
                            type: object
                        required:
                        - certificateSecretRef
                        - keySecretRef
                        type: object
                      serverName:
                        description: 'The name that the server''s certificate must
                          have. Default: its host.'
                        maxLength: 253
                        minLength: 1
                        nullable: true
                        type: string
                    type: object
                  url:
                    description: Where the webhook listens, such as `http://localhost:8888`
                      for a sidecar.
                    maxLength: 2048
                    pattern: ^https?://
                    type: string
                required:
                - url
                type: object
            type: object
            x-kubernetes-validations:
            - message: give exactly one of azure, builtin, cloudflare, etcd, google,
                powerdns, rfc2136, route53, webhook
              rule: '(has(self.azure) ? 1 : 0) + (has(self.builtin) ? 1 : 0) + (has(self.cloudflare)
                ? 1 : 0) + (has(self.etcd) ? 1 : 0) + (has(self.google) ? 1 : 0) +
                (has(self.powerdns) ? 1 : 0) + (has(self.rfc2136) ? 1 : 0) + (has(self.route53)
                ? 1 : 0) + (has(self.webhook) ? 1 : 0) == 1'
          status:
            description: What the operator has found.
            nullable: true
            properties:
              conditions:
                description: '`Ready` is True while the provider answers and accepts
                  the credentials.'
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              protectedSecrets:
                description: The Secrets that a finalizer keeps from being deleted,
                  because a DNSZone uses this provider.
                items:
                  type: string
                type: array
              type:
                description: The back end that the spec names.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: DNSProvider
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnszones.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: DNSZone
    plural: dnszones
    shortNames:
    - zwz
    singular: dnszone
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.domainName
      name: Domain
      type: string
    - jsonPath: .spec.providerRef.name
      name: Provider
      type: string
    - jsonPath: .spec.view
      name: View
      priority: 1
      type: string
    - jsonPath: .status.names
      name: Names
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A zone at a provider. Names that fall in it are published there.
        properties:
          spec:
            description: Where the zone is, and by which rules names are published
              in it.
            properties:
              adopt:
                description: Take over existing records that nobody owns, for every
                  object that is allowed to adopt.
                type: boolean
              allowedNamespaces:
                description: |-
                  What other namespaces may publish here. Default: nothing. Only a DNSZone in the operator's
                  namespace can grant, or one of a DNSConnector in `--coredns-namespace`.
                items:
                  description: What some other namespaces may do.
                  properties:
                    adopt:
                      description: |-
                        Let these namespaces take over records that nobody owns, that are retained, or that an old
                        owner had for another namespace.
                      type: boolean
                    from:
                      description: '`All` namespaces, or those that match the `Selector`.'
                      enum:
                      - All
                      - Selector
                      type: string
                    maxNames:
                      description: |-
                        The most names that each of these namespaces may have in the zone. Default: no limit but the
                        operator's.
                      format: uint32
                      maximum: 10000000
                      minimum: 0
                      nullable: true
                      type: integer
                    names:
                      description: |-
                        Exact names, or `*.NAME` for all below it. Default: every name without a label that starts
                        with an underscore.
                      items:
                        maxLength: 254
                        minLength: 1
                        type: string
                      maxItems: 256
                      type: array
                    selector:
                      description: Matches the labels of namespaces.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector
                              that contains values, a key, and an operator that relates
                              the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: operator represents a key's relationship
                                  to a set of values. Valid operators are In, NotIn,
                                  Exists and DoesNotExist.
                                type: string
                              values:
                                description: values is an array of string values.
                                  If the operator is In or NotIn, the values array
                                  must be non-empty. If the operator is Exists or
                                  DoesNotExist, the values array must be empty. This
                                  array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: matchLabels is a map of {key,value} pairs.
                            A single {key,value} in the matchLabels map is equivalent
                            to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains
                            only "value". The requirements are ANDed.
                          type: object
                      type: object
                    types:
                      description: 'The record types. Default: A, AAAA, CNAME and
                        ALIAS.'
                      items:
                        pattern: ^(A|AAAA|CNAME|ALIAS|TXT|MX|SRV|NS|PTR|CAA|NAPTR|DNAME|DS|SSHFP|TLSA|HTTPS|SVCB|HINFO|DNSKEY|LOC|URI|SPF|CERT|OPENPGPKEY|SMIMEA|RP|TYPE[0-9]{1,5})$
                        type: string
                      maxItems: 32
                      type: array
                  required:
                  - from
                  type: object
                  x-kubernetes-validations:
                  - message: give a selector exactly when from is Selector
                    rule: (self.from == 'Selector') == has(self.selector)
                maxItems: 256
                type: array
              childZones:
                description: |-
                  Which namespaces may make DNSZones of their own below this one, on a DNSProvider of the
                  operator's namespace. Default: none.
                items:
                  description: Which zones some other namespaces may have made and
                    delegated for them.
                  properties:
                    from:
                      description: '`All` namespaces, or those that match the `Selector`.'
                      enum:
                      - All
                      - Selector
                      type: string
                    maxZones:
                      description: 'The most zones that each namespace may have below
                        this one. Default: 10.'
                      format: uint32
                      maximum: 10000
                      minimum: 0
                      nullable: true
                      type: integer
                    nameServers:
                      description: |-
                        Their name servers, where the provider does not choose them. Default: this zone's, at the
                        same provider.
                      items:
                        maxLength: 254
                        minLength: 1
                        type: string
                      maxItems: 13
                      type: array
                    names:
                      description: Exact domains, or `*.NAME` for all below it.
                      items:
                        maxLength: 254
                        minLength: 1
                        type: string
                      maxItems: 256
                      minItems: 1
                      type: array
                    provider:
                      description: 'The DNSProvider, in this namespace, that the zones
                        are made at. Default: this zone''s.'
                      maxLength: 253
                      minLength: 1
                      nullable: true
                      type: string
                    selector:
                      description: Matches the labels of namespaces.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector
                              that contains values, a key, and an operator that relates
                              the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: operator represents a key's relationship
                                  to a set of values. Valid operators are In, NotIn,
                                  Exists and DoesNotExist.
                                type: string
                              values:
                                description: values is an array of string values.
                                  If the operator is In or NotIn, the values array
                                  must be non-empty. If the operator is Exists or
                                  DoesNotExist, the values array must be empty. This
                                  array is replaced during a strategic merge patch.
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: matchLabels is a map of {key,value} pairs.
                            A single {key,value} in the matchLabels map is equivalent
                            to an element of matchExpressions, whose key field is
                            "key", the operator is "In", and the values array contains
                            only "value". The requirements are ANDed.
                          type: object
                      type: object
                  required:
                  - from
                  - names
                  type: object
                  x-kubernetes-validations:
                  - message: give a selector exactly when from is Selector
                    rule: (self.from == 'Selector') == has(self.selector)
                maxItems: 64
                type: array
              create:
                description: |-
                  Make the zone at the provider if it is absent. Zones of `builtin` and of a DNSConnector need
                  not say so.
                type: boolean
              defaultTTL:
                description: 'The TTL, in seconds, of records that name none. Default:
                  the provider''s, mostly 300.'
                format: uint32
                maximum: 2147483647
                minimum: 0
                nullable: true
                type: integer
              deletionPolicy:
                description: |-
                  What deleting this DNSZone does. `DeleteRecords`, the default, removes our records and
                  marks, and then the delegation. `Retain` leaves both. `DeleteZone` removes the zone too, if
                  we created it and it holds nobody else's records.
                enum:
                - DeleteRecords
                - Retain
                - DeleteZone
                type: string
              dnssec:
                description: |-
                  Have the provider sign the zone, or stop signing it once the parent's DS records have
                  expired. Default: left as it is.
                nullable: true
                type: boolean
              domainName:
                description: The zone's domain, such as `example.com`. It cannot be
                  changed.
                maxLength: 254
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: domainName cannot be changed; make another DNSZone
                  rule: self == oldSelf
                - message: must be a domain, such as example.com
                  rule: '!self.contains(''*'') && !self.contains('' '')'
              externalDNS:
                description: How ExternalDNS names its ownership records in this zone,
                  if not in its default way.
                nullable: true
                properties:
                  txtEncryptKeySecretRef:
                    description: ExternalDNS's `--txt-encrypt-aes-key`, with which
                      its encrypted ownership records are read.
                    nullable: true
                    properties:
                      key:
                        description: The key within the Secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: The name of the Secret.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  txtPrefix:
                    description: ExternalDNS's `--txt-prefix`.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  txtSuffix:
                    description: ExternalDNS's `--txt-suffix`.
                    maxLength: 253
                    minLength: 1
                    nullable: true
                    type: string
                  txtWildcardReplacement:
                    description: ExternalDNS's `--txt-wildcard-replacement`.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                type: object
                x-kubernetes-validations:
                - message: give txtPrefix or txtSuffix, not both
                  rule: '!(has(self.txtPrefix) && has(self.txtSuffix))'
              heartbeat:
                description: |-
                  While we share a name here, keep showing that we are alive, so that the other owners
                  withdraw our values once we are not. Default: our values stay until we remove them.
                nullable: true
                properties:
                  expiry:
                    description: |-
                      The silence after which the others withdraw our values: at least twice the period. Default:
                      three times.
                    maxLength: 16
                    nullable: true
                    pattern: ^([0-9]+(ms|s|m|h))+$
                    type: string
                  period:
                    description: The time between beats, from `1s` to `1h`. Each is
                      one write to the zone.
                    maxLength: 16
                    pattern: ^([0-9]+(ms|s|m|h))+$
                    type: string
                required:
                - period
                type: object
                x-kubernetes-validations:
                - message: period must be from 1s to 1h
                  rule: duration(self.period) >= duration('1s') && duration(self.period)
                    <= duration('1h')
                - message: expiry must be at least twice the period
                  rule: '!has(self.expiry) || duration(self.expiry) >= duration(self.period)
                    + duration(self.period)'
              nameServers:
                description: |-
                  The name servers to create the zone with, and to keep in its NS records. Route 53, Google
                  and Azure list them beside their own. Default: left as they are.
                items:
                  maxLength: 254
                  minLength: 1
                  type: string
                maxItems: 13
                type: array
              networks:
                description: Makes a new cloud zone private to these networks, given
                  in the provider's own notation.
                items:
                  type: string
                maxItems: 100
                type: array
              observeOnly:
                description: |-
                  Read the zone and report what would change, but write nothing to it or to its parent.
                  Deleting the DNSZone then retains everything.
                type: boolean
              parentRef:
                description: Keep this zone's NS and DS records in that DNSZone, which
                  may be at another provider.
                nullable: true
                properties:
                  name:
                    description: The name of the DNSZone.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace, if that is another. The zone must
                      serve this one.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
              privateAddresses:
                description: |-
                  `Allow` publishes the private addresses of load balancers, Services, nodes and pods even if
                  the zone is public. `Refuse`, the default, does not.
                enum:
                - Refuse
                - Allow
                type: string
              providerRef:
                description: What holds the zone. It cannot be changed. Required,
                  except under `serve`.
                properties:
                  kind:
                    default: DNSProvider
                    description: The kind of the object.
                    enum:
                    - DNSProvider
                    - DNSConnector
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: |-
                      The namespace of a DNSConnector, or the operator's for a self-service zone on one of its
                      DNSProviders. Default: the zone's.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: providerRef cannot be changed; make another DNSZone
                  rule: self == oldSelf
              soa:
                description: Fields to keep in the zone's SOA record. Those left out
                  are left as they are.
                nullable: true
                properties:
                  email:
                    description: Who answers for the zone, such as `hostmaster@example.com`.
                    maxLength: 254
                    minLength: 1
                    nullable: true
                    type: string
                  expire:
                    description: Seconds after which a secondary that is cut off stops
                      answering.
                    format: uint32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  negativeTTL:
                    description: Seconds that resolvers may remember that a name does
                      not exist.
                    format: uint32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  primary:
                    description: The primary name server.
                    maxLength: 254
                    minLength: 1
                    nullable: true
                    type: string
                  refresh:
                    description: Seconds between a secondary's checks for changes.
                    format: uint32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  retry:
                    description: Seconds before a secondary repeats a failed check.
                    format: uint32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                  ttl:
                    description: The TTL of the SOA record, in seconds.
                    format: uint32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
              takeOverFrom:
                description: |-
                  Other writers whose records become ours once something here asks for their names: an owner
                  id, ours or ExternalDNS's, or `OWNER/NAMESPACE/NAME` for one DNSZone of an owner.
                items:
                  maxLength: 1024
                  minLength: 1
                  type: string
                maxItems: 32
                type: array
              verify:
                description: |-
                  How to check that names are really served. Default: ask the zone's name servers, unless the
                  zone is private.
                nullable: true
                properties:
                  enabled:
                    description: |-
                      With `false`, no name is checked, and `Ready` means only that the provider has accepted the
                      records.
                    nullable: true
                    type: boolean
                  servers:
                    description: |-
                      Ask these addresses, such as `192.0.2.53` or `[2001:db8::53]:5300`, and skip the check of
                      the delegation.
                    items:
                      maxLength: 64
                      minLength: 1
                      type: string
                    maxItems: 16
                    type: array
                type: object
              view:
                description: |-
                  For split horizon: only objects whose `zonewright.dev/view` annotation names this view are
                  published here.
                maxLength: 63
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              zoneID:
                description: |-
                  The provider's own id of the zone, where it has several for this domain. It cannot be
                  changed.
                maxLength: 1024
                minLength: 1
                nullable: true
                type: string
            required:
            - domainName
            - providerRef
            type: object
            x-kubernetes-validations:
            - message: zoneID cannot be added, changed or removed; make another DNSZone
              rule: has(self.zoneID) == has(oldSelf.zoneID) && (!has(self.zoneID)
                || self.zoneID == oldSelf.zoneID)
            - message: zoneID names an existing zone, so it cannot go with create
              rule: '!(has(self.create) && self.create && has(self.zoneID))'
          status:
            description: What the operator has found.
            nullable: true
            properties:
              conditions:
                description: |-
                  `Ready` is True while the zone can be read, has its settings and its delegation, and no
                  deletes wait. `DelegationProgrammed` is present with a `parentRef`.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              created:
                description: This DNSZone made the zone at the provider.
                type: boolean
              creating:
                description: |-
                  This DNSZone has asked the provider to make the zone, which does not bear a note of that
                  yet.
                type: boolean
              delegation:
                description: What becomes of the delegation of a deleted DNSZone,
                  once that is decided.
                enum:
                - Withdrawn
                - Retained
                - null
                nullable: true
                type: string
              deleting:
                description: This DNSZone has emptied the zone, and asked the provider
                  to delete it.
                type: boolean
              ds:
                description: The DS records of a signed zone, for its registrar or
                  parent.
                items:
                  type: string
                type: array
              dsAbsentSince:
                description: Since when the parent zone is seen to have no DS records,
                  while the signatures wait to go.
                format: date-time
                nullable: true
                type: string
              dsTTL:
                description: |-
                  The longest TTL that they have had in the parent zone. Unsigning waits this long, or two
                  days if it is not known.
                format: int64
                nullable: true
                type: integer
              expiredOwners:
                description: |-
                  The other owners of our shared names whose heartbeat has expired, so that their values are
                  withdrawn.
                items:
                  type: string
                type: array
              foreignRecordSets:
                description: How many record sets are somebody else's, not counting
                  the SOA and NS at the apex.
                format: int64
                nullable: true
                type: integer
              globalNameServers:
                description: |-
                  Whether its name servers were last found to have global addresses, which makes the zone
                  public.
                nullable: true
                type: boolean
              nameServers:
                description: The zone's name servers, for its registrar or parent.
                items:
                  type: string
                type: array
              names:
                description: How many names this DNSZone owns.
                format: int64
                nullable: true
                type: integer
              private:
                description: |-
                  Whether the zone is answered only inside some network, so that its name servers cannot be
                  asked about it.
                nullable: true
                type: boolean
              providerSecrets:
                description: The Secrets of its DNSProvider, which lose their finalizer
                  if that is removed by force.
                items:
                  type: string
                type: array
              recordSets:
                description: How many record sets the zone holds in all, with its
                  SOA and NS and our ownership marks.
                format: int64
                nullable: true
                type: integer
              remembered:
                description: |-
                  Of a zone on the built-in server: its records with their marks, which are put back at each
                  start. Of over 1,000 names, only those that are held, braked, retained or contested, up to
                  700 kB.
                items:
                  type: string
                type: array
              waitingDeletes:
                description: The deletes that the brake has stopped.
                nullable: true
                properties:
                  count:
                    description: How many names would be deleted.
                    format: int64
                    type: integer
                  digest:
                    description: |-
                      Put this in the annotation `zonewright.dev/approve-deletes` to let exactly these deletes go
                      ahead.
                    type: string
                  names:
                    description: The first 100 of them.
                    items:
                      type: string
                    type: array
                required:
                - count
                - digest
                - names
                type: object
              zoneID:
                description: |-
                  The provider's own id of the zone. It is noted before the first write, and no other zone
                  takes its place until this one is known to be gone.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: DNSZone
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsrecords.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: DNSRecord
    plural: dnsrecords
    shortNames:
    - zwr
    singular: dnsrecord
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.hostnames
      name: Hostnames
      type: string
    - jsonPath: .spec.source.kind
      name: Source
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: DNS records and the status of each hostname. The operator derives
          one from every Service, Ingress, Gateway and route that asks for a name.
        properties:
          spec:
            description: The records to publish.
            properties:
              adopt:
                description: |-
                  Take over existing records that nobody owns. Deleting them later counts towards the deletion
                  brake.
                type: boolean
              deletionPolicy:
                description: |-
                  What deleting this DNSRecord does. `DeleteRecords`, the default, removes its records.
                  `Retain` leaves them.
                enum:
                - DeleteRecords
                - Retain
                type: string
              records:
                description: One entry for each name and type, or several that differ
                  in `routing`.
                items:
                  description: All records of one name and type.
                  properties:
                    healthCheck:
                      description: |-
                        Probes each value, and withdraws those that fail. If all values of all owners fail, all
                        stay.
                      nullable: true
                      properties:
                        byProvider:
                          description: |-
                            PowerDNS probes in place of the operator, so that failover outlives this cluster. It uses
                            its own timing and sends no headers, and `HTTPS` needs `skipVerify`.
                          nullable: true
                          type: boolean
                        failureThreshold:
                          description: 'How many failures in a row withdraw an address.
                            Default: 3.'
                          format: uint8
                          maximum: 255
                          minimum: 1
                          nullable: true
                          type: integer
                        headersSecretRef:
                          description: |-
                            A Secret in this namespace, each key of which is sent as a header. It must have the label
                            `zonewright.dev/health-check: "true"`.
                          nullable: true
                          properties:
                            name:
                              description: The name of the Secret.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - name
                          type: object
                        host:
                          description: |-
                            The name for the Host header, SNI and the certificate. Default: the record's. A wildcard
                            needs one.
                          maxLength: 254
                          minLength: 1
                          nullable: true
                          type: string
                        interval:
                          description: 'The time between probes, from `1s` to `1h`.
                            Default: `10s`.'
                          maxLength: 32
                          nullable: true
                          type: string
                        path:
                          description: 'What to GET. Default: `/`.'
                          maxLength: 1024
                          nullable: true
                          type: string
                        port:
                          description: 'Default: 80 for `HTTP` and 443 for `HTTPS`.
                            `TCP` needs one.'
                          format: uint16
                          maximum: 65535
                          minimum: 1
                          nullable: true
                          type: integer
                        protocol:
                          description: |-
                            `HTTP` and `HTTPS` pass with a status from 200 to 399, and `TCP` with a connection. Default:
                            `HTTPS` on port 443, else `HTTP`.
                          enum:
                          - HTTP
                          - HTTPS
                          - TCP
                          nullable: true
                          type: string
                        skipVerify:
                          description: Accept any certificate.
                          nullable: true
                          type: boolean
                        successThreshold:
                          description: 'How many passes in a row bring it back. Default:
                            1.'
                          format: uint8
                          maximum: 255
                          minimum: 1
                          nullable: true
                          type: integer
                        timeout:
                          description: 'The deadline of one probe, at most the interval.
                            Default: half the interval, up to `5s`.'
                          maxLength: 32
                          nullable: true
                          type: string
                      type: object
                    name:
                      description: The full name, such as `www.example.com` or `*.example.com`.
                      maxLength: 254
                      minLength: 1
                      type: string
                    publicAddress:
                      description: 'In place of `values`, for A and AAAA: follow the
                        cluster''s public address.'
                      nullable: true
                      properties:
                        intervalSeconds:
                          description: 'Seconds between look-ups. Default: 60.'
                          format: uint32
                          maximum: 86400
                          minimum: 5
                          nullable: true
                          type: integer
                        urls:
                          description: |-
                            URLs that answer with the caller's address as plain text. Over half must answer, and all
                            that do must agree. Default: three public services.
                          items:
                            maxLength: 2048
                            pattern: ^https?://
                            type: string
                          maxItems: 5
                          type: array
                      type: object
                    routing:
                      description: |-
                        Shares the name with other owners, such as other clusters, and says which clients get these
                        values.
                      nullable: true
                      properties:
                        geo:
                          description: |-
                            The clients that get these values: a continent (`EU`), a country (`DE`, or `country-NA`
                            where a continent has the code), `default`, or on Google a region (`europe-west1`).
                          maxLength: 40
                          minLength: 1
                          nullable: true
                          type: string
                        priority:
                          description: 'Of each place, the lowest number that has
                            a healthy address serves. Default: 0.'
                          format: uint16
                          maximum: 65535
                          minimum: 0
                          nullable: true
                          type: integer
                        shared:
                          description: |-
                            Let other owners add their values to this name, if they say so too. Each field below implies
                            it.
                          nullable: true
                          type: boolean
                        weight:
                          description: |-
                            These values' part of the answers, against the other weights of their place and priority. 0
                            drains them. Default: 100 if others have a weight.
                          format: uint8
                          maximum: 255
                          minimum: 0
                          nullable: true
                          type: integer
                      type: object
                    ttl:
                      description: 'Seconds that resolvers may cache the answer. Default:
                        the zone''s `defaultTTL`.'
                      format: uint32
                      maximum: 2147483647
                      minimum: 0
                      nullable: true
                      type: integer
                    type:
                      description: |-
                        The record type: A, AAAA, CNAME, ALIAS, TXT, MX, SRV, NS, PTR, CAA, NAPTR, DNAME, DS, SSHFP,
                        TLSA, HTTPS, SVCB, HINFO, DNSKEY, LOC, URI, SPF, CERT, OPENPGPKEY, SMIMEA, RP, or TYPE and a
                        number, as in RFC 3597.
                      pattern: ^(A|AAAA|CNAME|ALIAS|TXT|MX|SRV|NS|PTR|CAA|NAPTR|DNAME|DS|SSHFP|TLSA|HTTPS|SVCB|HINFO|DNSKEY|LOC|URI|SPF|CERT|OPENPGPKEY|SMIMEA|RP|TYPE[0-9]{1,5})$
                      type: string
                    values:
                      description: The values as a zone file spells them, such as
                        `192.0.2.10` or `10 mail.example.com`.
                      items:
                        type: string
                      minItems: 1
                      type: array
                  required:
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: give values, or else publicAddress
                    rule: has(self.values) != has(self.publicAddress)
                maxItems: 20000
                type: array
              source:
                description: |-
                  Set by the operator on a derived DNSRecord: the object that asks for the names. A derived
                  DNSRecord only reports; editing or deleting it changes no DNS.
                nullable: true
                properties:
                  kind:
                    description: Its kind, such as `HTTPRoute`.
                    maxLength: 63
                    minLength: 1
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              zoneRef:
                description: 'The only zone to publish in. Default: the closest zone
                  that serves this namespace.'
                nullable: true
                properties:
                  name:
                    description: The name of the DNSZone.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace, if that is another. The zone must
                      serve this one.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: source cannot be added, changed or removed
              rule: has(self.source) == has(oldSelf.source) && (!has(self.source)
                || self.source == oldSelf.source)
          status:
            description: What became of each hostname.
            nullable: true
            properties:
              conditions:
                description: |-
                  `DNSRecordsProgrammed` says whether the provider has accepted every hostname, and `Ready`
                  whether the authoritative servers also answer with them. `Healthy` is present with health
                  checks.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              health:
                description: One entry for each address that the operator probes,
                  failing ones first, up to 500.
                items:
                  description: What the health check has found of one value.
                  properties:
                    address:
                      description: The address, or the target of a CNAME or ALIAS.
                      type: string
                    healthy:
                      description: Absent until a threshold is reached, and while
                        the address cannot be probed.
                      nullable: true
                      type: boolean
                    hostname:
                      description: The name that the address is published at.
                      type: string
                    message:
                      description: Why it fails, or cannot be probed.
                      type: string
                  required:
                  - address
                  - hostname
                  type: object
                type: array
              hostnameStatuses:
                description: |-
                  One entry for each hostname. Of more than 500, the 500 that most need attention are listed,
                  or fewer where names have several zones;
                  the conditions above count them all.
                items:
                  description: What became of one hostname.
                  properties:
                    conditions:
                      description: |-
                        `DNSRecordProgrammed` says whether the provider has accepted the name's records, and
                        `DNSRecordServed` whether every authoritative server answers with them.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When the status last changed.
                            format: date-time
                            type: string
                          message:
                            description: Why, and what to do about it.
                            type: string
                          observedGeneration:
                            description: The generation of the object that the condition
                              speaks of.
                            format: int64
                            type: integer
                          reason:
                            description: Why, in one word.
                            type: string
                          status:
                            description: Whether it holds.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: What the condition is about.
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    hostname:
                      description: The name, in lower case and without a final dot.
                      type: string
                    zone:
                      description: The DNSZone that it falls in, as `NAMESPACE/NAME`.
                        Of several, the one where it fares worst.
                      nullable: true
                      type: string
                    zones:
                      description: For a name in several views, or at several providers,
                        how it fares in each DNSZone.
                      items:
                        description: What became of a hostname in one of its zones.
                        properties:
                          conditions:
                            description: '`DNSRecordProgrammed` and `DNSRecordServed`,
                              for this zone alone.'
                            items:
                              properties:
                                lastTransitionTime:
                                  description: When the status last changed.
                                  format: date-time
                                  type: string
                                message:
                                  description: Why, and what to do about it.
                                  type: string
                                observedGeneration:
                                  description: The generation of the object that the
                                    condition speaks of.
                                  format: int64
                                  type: integer
                                reason:
                                  description: Why, in one word.
                                  type: string
                                status:
                                  description: Whether it holds.
                                  enum:
                                  - "True"
                                  - "False"
                                  - Unknown
                                  type: string
                                type:
                                  description: What the condition is about.
                                  type: string
                              required:
                              - lastTransitionTime
                              - message
                              - reason
                              - status
                              - type
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - type
                            x-kubernetes-list-type: map
                          provider:
                            description: Its DNSProvider.
                            nullable: true
                            type: string
                          zone:
                            description: The DNSZone, as `NAMESPACE/NAME`.
                            type: string
                        required:
                        - zone
                        type: object
                      type: array
                  required:
                  - hostname
                  type: object
                type: array
              hostnames:
                description: The first few hostnames, for display.
                type: string
            type: object
        required:
        - spec
        title: DNSRecord
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsconnectors.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: DNSConnector
    plural: dnsconnectors
    shortNames:
    - zwc
    singular: dnsconnector
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lastChangeTime
      name: Last Change
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lets DNSZones be served by the cluster's own CoreDNS.
        properties:
          spec:
            description: Which CoreDNS to plug into, and how. The defaults fit kubeadm.
            properties:
              configMap:
                default:
                  key: Corefile
                  name: coredns
                description: Where the Corefile is.
                properties:
                  key:
                    default: Corefile
                    description: The key that holds the Corefile.
                    maxLength: 253
                    minLength: 1
                    type: string
                  name:
                    default: coredns
                    description: The ConfigMap's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                type: object
              nameServerAddresses:
                description: |-
                  The addresses of name servers that lie inside their zone. Default: those of the Service in
                  front of CoreDNS, or else those of the pods.
                items:
                  maxLength: 45
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              plugins:
                description: Directives to add to each zone's server block, one an
                  entry, such as `errors` or `cache 30`.
                items:
                  type: string
                maxItems: 32
                type: array
              waitForUpdateTimeout:
                default: 120
                description: Seconds that every pod has to answer with an update,
                  before the update is rolled back.
                format: uint32
                maximum: 3600
                minimum: 1
                type: integer
              workload:
                default: {}
                description: |-
                  What runs CoreDNS. It is looked for in the connector's namespace, then in
                  `--coredns-namespace`.
                properties:
                  kind:
                    description: |-
                      `Deployment`, `StatefulSet` or `DaemonSet`. Default: `Deployment`, or with a selector
                      whichever owns the pods.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                  name:
                    description: 'Its name. Default: `coredns`.'
                    maxLength: 253
                    nullable: true
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  selector:
                    description: 'Instead of a name: the labels of CoreDNS''s pods.'
                    nullable: true
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: A label selector requirement is a selector
                            that contains values, a key, and an operator that relates
                            the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: operator represents a key's relationship
                                to a set of values. Valid operators are In, NotIn,
                                Exists and DoesNotExist.
                              type: string
                            values:
                              description: values is an array of string values. If
                                the operator is In or NotIn, the values array must
                                be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced
                                during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: matchLabels is a map of {key,value} pairs. A
                          single {key,value} in the matchLabels map is equivalent
                          to an element of matchExpressions, whose key field is "key",
                          the operator is "In", and the values array contains only
                          "value". The requirements are ANDed.
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give a name or a selector, not both
                  rule: '!(has(self.name) && has(self.selector))'
              zoneFilesMountDir:
                default: /opt/coredns
                description: |-
                  Where the zone files are mounted in the pods. Where the Corefile imports `coredns-custom`,
                  they go there instead.
                maxLength: 200
                minLength: 2
                type: string
            type: object
          status:
            description: What the operator has found.
            nullable: true
            properties:
              conditions:
                description: '`Ready`, whose reason is `Active`, `Updating`, `UpdateError`
                  or `Error`.'
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastChangeTime:
                description: When the state or a served serial last changed.
                format: date-time
                nullable: true
                type: string
              provisionedZones:
                description: The zones, as every pod last answered them.
                items:
                  properties:
                    domain:
                      description: The zone's domain, with a final dot.
                      type: string
                    name:
                      description: The DNSZone's name.
                      type: string
                    serialNumber:
                      description: The serial in its SOA record.
                      type: string
                  required:
                  - domain
                  - name
                  - serialNumber
                  type: object
                type: array
            type: object
        required:
        - spec
        title: DNSConnector
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cloudflaretunnels.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: CloudflareTunnel
    plural: cloudflaretunnels
    shortNames:
    - zwt
    singular: cloudflaretunnel
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.tunnelID
      name: Tunnel
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Cloudflare Tunnel, with its token, its cloudflared and its
          ingress rules. Services and Gateways of its namespace opt in with the annotation
          zonewright.dev/tunnel.
        properties:
          spec:
            description: Which tunnel, and how to run it.
            properties:
              adopt:
                description: |-
                  The name or id of an existing tunnel to use, which is never deleted. Default: create one.
                  Immutable.
                maxLength: 253
                minLength: 1
                nullable: true
                type: string
              checkIntervalSeconds:
                description: |-
                  Seconds between checks of the tunnel at Cloudflare. Every fifth repairs its rules. Default:
                  60.
                format: uint32
                maximum: 86400
                minimum: 10
                nullable: true
                type: integer
              connector:
                description: The Deployment of cloudflared.
                properties:
                  image:
                    description: 'Default: a release of `cloudflare/cloudflared` that
                      comes with the operator''s version.'
                    maxLength: 512
                    minLength: 1
                    nullable: true
                    type: string
                  limits:
                    additionalProperties:
                      type: string
                    description: 'The container''s resource limits, as strings. Default:
                      256Mi of memory.'
                    nullable: true
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels of the nodes that the pods may run on.
                    nullable: true
                    type: object
                  protocol:
                    description: 'How cloudflared talks to Cloudflare: `auto`, `quic`
                      or `http2`. Default: `auto`.'
                    nullable: true
                    pattern: ^(auto|quic|http2)$
                    type: string
                  replicas:
                    description: 'The number of pods. Default: 2.'
                    format: uint8
                    maximum: 25
                    minimum: 0
                    nullable: true
                    type: integer
                  requests:
                    additionalProperties:
                      type: string
                    description: 'The container''s resource requests, as strings.
                      Default: 50m of CPU and 64Mi of memory.'
                    nullable: true
                    type: object
                  tolerations:
                    description: The pods' tolerations.
                    items:
                      description: The pod this Toleration is attached to tolerates
                        any taint that matches the triple <key,value,effect> using
                        the matching operator <operator>.
                      properties:
                        effect:
                          description: Effect indicates the taint effect to match.
                            Empty means match all taint effects. When specified, allowed
                            values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies
                            to. Empty means match all taint keys. If the key is empty,
                            operator must be Exists; this combination means to match
                            all values and all keys.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to
                            the value. Valid operators are Exists and Equal. Defaults
                            to Equal. Exists is equivalent to wildcard for value,
                            so that a pod can tolerate all taints of a particular
                            category.
                          type: string
                        tolerationSeconds:
                          description: TolerationSeconds represents the period of
                            time the toleration (which must be of effect NoExecute,
                            otherwise this field is ignored) tolerates the taint.
                            By default, it is not set, which means tolerate the taint
                            forever (do not evict). Zero and negative values will
                            be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: Value is the taint value the toleration matches
                            to. If the operator is Exists, the value should be empty,
                            otherwise just a regular string.
                          type: string
                      type: object
                    nullable: true
                    type: array
                type: object
              fallback:
                description: |-
                  Where requests go that no rule takes: `http_status:CODE` or a URL without a path. Default:
                  `http_status:404`. Not for an adopted tunnel, which keeps its own.
                maxLength: 300
                nullable: true
                pattern: ^(http_status:[1-5][0-9]{2}|https?://[a-z0-9.-]+(:[0-9]{1,5})?)$
                type: string
              providerRef:
                description: |-
                  A Cloudflare DNSProvider with an `accountID`. Default: the only one in this namespace, or
                  else the only one that is lent to it. It cannot change once `status.provider` is set.
                nullable: true
                properties:
                  name:
                    description: The name of the DNSProvider.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace, if that is the operator's. Its `tunnelNamespaces`
                      must list this one.
                    maxLength: 63
                    minLength: 1
                    nullable: true
                    type: string
                required:
                - name
                type: object
            type: object
            x-kubernetes-validations:
            - message: adopt cannot be added, changed or removed
              rule: has(self.adopt) == has(oldSelf.adopt) && (!has(self.adopt) ||
                self.adopt == oldSelf.adopt)
          status:
            description: What the operator has found.
            nullable: true
            properties:
              conditions:
                description: |-
                  `IngressProgrammed` says whether Cloudflare has the rules, and `Ready` whether a cloudflared
                  is connected too.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              ownRules:
                description: On an adopted tunnel, a hash of the hostname and path
                  of each rule that the operator wrote.
                items:
                  type: string
                type: array
              provider:
                description: The DNSProvider in use, as `namespace/name`.
                nullable: true
                type: string
              routes:
                description: The hostnames that the operator keeps ingress rules for,
                  once for each object that asks.
                items:
                  properties:
                    hostname:
                      description: The public name.
                      type: string
                    kind:
                      description: The kind of the object that asks for it.
                      type: string
                    name:
                      description: That object's name.
                      type: string
                    namespace:
                      description: That object's namespace.
                      type: string
                    zone:
                      description: The DNSZone that has the record, as `namespace/name`.
                      type: string
                  required:
                  - hostname
                  - kind
                  - name
                  - namespace
                  - zone
                  type: object
                type: array
              tunnelID:
                description: The tunnel's id. Its hostnames are CNAMEs to `ID.cfargotunnel.com`.
                nullable: true
                type: string
              tunnelName:
                description: The tunnel's name at Cloudflare.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: CloudflareTunnel
        type: object
        x-kubernetes-validations:
        - message: the name must be up to 63 lower-case letters, digits and hyphens
          rule: self.metadata.name.matches('^[a-z0-9-]{1,63}$')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: httpproxies.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: HTTPProxy
    plural: httpproxies
    shortNames:
    - zwh
    singular: httpproxy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.canonicalHostname
      name: Canonical
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Serves hostnames from origins. The operator makes the Gateway,
          the route and the DNS records.
        properties:
          spec:
            description: Which names to answer for, and where to send their requests.
            properties:
              hostnames:
                description: |-
                  Custom hostnames, such as `www.example.com` or `*.example.com`. Each needs a verified Domain
                  at or above it.
                items:
                  maxLength: 254
                  minLength: 1
                  type: string
                maxItems: 16
                type: array
              rules:
                description: What to do with requests. The most exact match wins,
                  as in an HTTPRoute.
                items:
                  properties:
                    backends:
                      description: |-
                        The origins, which share the requests by weight. A rule has either some, or a
                        `RequestRedirect` filter.
                      items:
                        properties:
                          endpoint:
                            description: '`http://` or `https://`, a host name or
                              an address, and optionally a port.'
                            maxLength: 300
                            minLength: 1
                            type: string
                          tls:
                            description: For an `https` endpoint.
                            nullable: true
                            properties:
                              caConfigMap:
                                description: |-
                                  A ConfigMap of this namespace, whose key `ca.crt` has the authorities to trust. Default: the
                                  system's.
                                maxLength: 253
                                minLength: 1
                                nullable: true
                                type: string
                              hostname:
                                description: |-
                                  The name to ask for, and to expect in the origin's certificate. Default: the endpoint's host
                                  name.
                                maxLength: 254
                                minLength: 1
                                nullable: true
                                type: string
                            type: object
                          weight:
                            description: 'Its share of the rule''s requests. Default:
                              1.'
                            format: uint32
                            maximum: 1000000
                            minimum: 0
                            nullable: true
                            type: integer
                        required:
                        - endpoint
                        type: object
                      maxItems: 8
                      type: array
                    filters:
                      description: Changes to the request and the response.
                      items:
                        properties:
                          cors:
                            description: Answers cross-origin checks. Needs Gateway
                              API 1.5.
                            nullable: true
                            properties:
                              allowCredentials:
                                description: Whether requests may carry cookies and
                                  other credentials.
                                nullable: true
                                type: boolean
                              allowHeaders:
                                description: Request headers, or `*`.
                                items:
                                  type: string
                                maxItems: 64
                                type: array
                              allowMethods:
                                description: Methods, or `*`.
                                items:
                                  type: string
                                maxItems: 9
                                type: array
                              allowOrigins:
                                description: Origins such as `https://*.example.com`,
                                  or `*`.
                                items:
                                  type: string
                                maxItems: 64
                                type: array
                              exposeHeaders:
                                description: Response headers that scripts may read.
                                items:
                                  type: string
                                maxItems: 64
                                type: array
                              maxAge:
                                description: Seconds that browsers may remember the
                                  answer.
                                format: int32
                                minimum: 1
                                nullable: true
                                type: integer
                            type: object
                          extensionRef:
                            description: A filter of the Gateway's implementation,
                              in this namespace.
                            nullable: true
                            properties:
                              group:
                                description: Its API group.
                                maxLength: 253
                                type: string
                              kind:
                                description: Its kind.
                                maxLength: 63
                                minLength: 1
                                type: string
                              name:
                                description: Its name.
                                maxLength: 253
                                minLength: 1
                                type: string
                            required:
                            - group
                            - kind
                            - name
                            type: object
                          requestHeaderModifier:
                            description: Changes the request's headers. Setting `Host`
                              replaces the rewrite to the origin's name.
                            nullable: true
                            properties:
                              add:
                                description: Headers to append.
                                items:
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                              remove:
                                description: Names of headers to remove.
                                items:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                maxItems: 16
                                type: array
                              set:
                                description: Headers to overwrite.
                                items:
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                            type: object
                          requestRedirect:
                            description: Answers with a redirect.
                            nullable: true
                            properties:
                              hostname:
                                description: 'The host. Default: the request''s.'
                                maxLength: 253
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              path:
                                description: 'The path. Default: the request''s.'
                                nullable: true
                                properties:
                                  replaceFullPath:
                                    description: The new path.
                                    maxLength: 1024
                                    nullable: true
                                    type: string
                                  replacePrefixMatch:
                                    description: |-
                                      What takes the place of the matched prefix. The rule must have just one match, by
                                      `PathPrefix`.
                                    maxLength: 1024
                                    nullable: true
                                    type: string
                                  type:
                                    description: What to replace. Give the field of
                                      that name.
                                    enum:
                                    - ReplaceFullPath
                                    - ReplacePrefixMatch
                                    type: string
                                required:
                                - type
                                type: object
                              port:
                                description: 'The port. Default: the scheme''s.'
                                format: int32
                                maximum: 65535
                                minimum: 1
                                nullable: true
                                type: integer
                              scheme:
                                description: 'The scheme. Default: the request''s.'
                                enum:
                                - http
                                - https
                                nullable: true
                                type: string
                              statusCode:
                                description: '301, 302, 303, 307 or 308. Default:
                                  302.'
                                format: int32
                                nullable: true
                                type: integer
                            type: object
                          responseHeaderModifier:
                            description: Changes the response's headers.
                            nullable: true
                            properties:
                              add:
                                description: Headers to append.
                                items:
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                              remove:
                                description: Names of headers to remove.
                                items:
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                maxItems: 16
                                type: array
                              set:
                                description: Headers to overwrite.
                                items:
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 256
                                      pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                      type: string
                                    value:
                                      description: Its value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                            type: object
                          type:
                            description: Which filter this is. Give the field of that
                              name, and no other.
                            enum:
                            - RequestHeaderModifier
                            - ResponseHeaderModifier
                            - RequestRedirect
                            - URLRewrite
                            - CORS
                            - ExtensionRef
                            type: string
                          urlRewrite:
                            description: Changes the host or the path that the origin
                              is asked for.
                            nullable: true
                            properties:
                              hostname:
                                description: 'The `Host` to send. Default: the origin''s
                                  name.'
                                maxLength: 253
                                nullable: true
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              path:
                                description: 'The path to ask for. Default: the request''s.'
                                nullable: true
                                properties:
                                  replaceFullPath:
                                    description: The new path.
                                    maxLength: 1024
                                    nullable: true
                                    type: string
                                  replacePrefixMatch:
                                    description: |-
                                      What takes the place of the matched prefix. The rule must have just one match, by
                                      `PathPrefix`.
                                    maxLength: 1024
                                    nullable: true
                                    type: string
                                  type:
                                    description: What to replace. Give the field of
                                      that name.
                                    enum:
                                    - ReplaceFullPath
                                    - ReplacePrefixMatch
                                    type: string
                                required:
                                - type
                                type: object
                            type: object
                        required:
                        - type
                        type: object
                      maxItems: 16
                      type: array
                    matches:
                      description: 'The requests that it is for; any one match is
                        enough. Default: all.'
                      items:
                        properties:
                          headers:
                            description: Headers, all of which must match.
                            items:
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 256
                                  pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                  type: string
                                type:
                                  default: Exact
                                  description: How to compare.
                                  enum:
                                  - Exact
                                  - RegularExpression
                                  type: string
                                value:
                                  description: Its value.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 16
                            type: array
                          method:
                            description: The method.
                            enum:
                            - GET
                            - HEAD
                            - POST
                            - PUT
                            - DELETE
                            - CONNECT
                            - OPTIONS
                            - TRACE
                            - PATCH
                            - null
                            nullable: true
                            type: string
                          path:
                            description: 'The path. Default: every path.'
                            nullable: true
                            properties:
                              type:
                                default: PathPrefix
                                description: How to compare.
                                enum:
                                - PathPrefix
                                - Exact
                                - RegularExpression
                                type: string
                              value:
                                description: The path, such as `/api`.
                                maxLength: 1024
                                type: string
                            required:
                            - value
                            type: object
                          queryParams:
                            description: Query parameters, all of which must match.
                            items:
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 256
                                  pattern: ^[-A-Za-z0-9!#$%&'*+.^_`|~]+$
                                  type: string
                                type:
                                  default: Exact
                                  description: How to compare.
                                  enum:
                                  - Exact
                                  - RegularExpression
                                  type: string
                                value:
                                  description: Its value.
                                  maxLength: 1024
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            maxItems: 16
                            type: array
                        type: object
                      maxItems: 64
                      type: array
                    name:
                      description: A name for the rule, unique within the proxy.
                      maxLength: 63
                      nullable: true
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                  type: object
                maxItems: 16
                minItems: 1
                type: array
            required:
            - rules
            type: object
          status:
            description: What became of the proxy and of each hostname.
            nullable: true
            properties:
              canonicalHostname:
                description: The generated name that follows the Gateway's address.
                  It never changes; point CNAMEs at it.
                nullable: true
                type: string
              conditions:
                description: |-
                  `Accepted`, `Programmed`, `HostnamesVerified`, `CertificatesReady`, `DNSRecordsProgrammed`
                  and `Ready`.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hostnameStatuses:
                description: |-
                  One entry for each hostname, the canonical one included. They also carry `Available` and
                  `CertificateReady`.
                items:
                  description: What became of one hostname.
                  properties:
                    conditions:
                      description: |-
                        `DNSRecordProgrammed` says whether the provider has accepted the name's records, and
                        `DNSRecordServed` whether every authoritative server answers with them.
                      items:
                        properties:
                          lastTransitionTime:
                            description: When the status last changed.
                            format: date-time
                            type: string
                          message:
                            description: Why, and what to do about it.
                            type: string
                          observedGeneration:
                            description: The generation of the object that the condition
                              speaks of.
                            format: int64
                            type: integer
                          reason:
                            description: Why, in one word.
                            type: string
                          status:
                            description: Whether it holds.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: What the condition is about.
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    hostname:
                      description: The name, in lower case and without a final dot.
                      type: string
                    zone:
                      description: The DNSZone that it falls in, as `NAMESPACE/NAME`.
                        Of several, the one where it fares worst.
                      nullable: true
                      type: string
                    zones:
                      description: For a name in several views, or at several providers,
                        how it fares in each DNSZone.
                      items:
                        description: What became of a hostname in one of its zones.
                        properties:
                          conditions:
                            description: '`DNSRecordProgrammed` and `DNSRecordServed`,
                              for this zone alone.'
                            items:
                              properties:
                                lastTransitionTime:
                                  description: When the status last changed.
                                  format: date-time
                                  type: string
                                message:
                                  description: Why, and what to do about it.
                                  type: string
                                observedGeneration:
                                  description: The generation of the object that the
                                    condition speaks of.
                                  format: int64
                                  type: integer
                                reason:
                                  description: Why, in one word.
                                  type: string
                                status:
                                  description: Whether it holds.
                                  enum:
                                  - "True"
                                  - "False"
                                  - Unknown
                                  type: string
                                type:
                                  description: What the condition is about.
                                  type: string
                              required:
                              - lastTransitionTime
                              - message
                              - reason
                              - status
                              - type
                              type: object
                            type: array
                            x-kubernetes-list-map-keys:
                            - type
                            x-kubernetes-list-type: map
                          provider:
                            description: Its DNSProvider.
                            nullable: true
                            type: string
                          zone:
                            description: The DNSZone, as `NAMESPACE/NAME`.
                            type: string
                        required:
                        - zone
                        type: object
                      type: array
                  required:
                  - hostname
                  type: object
                type: array
            type: object
        required:
        - spec
        title: HTTPProxy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: domains.zonewright.dev
spec:
  group: zonewright.dev
  names:
    categories:
    - zonewright
    kind: Domain
    plural: domains
    shortNames:
    - zwd
    singular: domain
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.domainName
      name: Domain
      type: string
    - jsonPath: .status.conditions[?(@.type=="Verified")].status
      name: Verified
      type: string
    - jsonPath: .status.conditions[?(@.type=="Verified")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Verified")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Proves that this namespace owns a domain, so that its HTTPProxies
          may use the names at and below it.
        properties:
          spec:
            description: The domain to prove.
            properties:
              domainName:
                description: The domain, such as `example.com` or `team.example.com`.
                  It cannot be changed.
                maxLength: 254
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: domainName cannot be changed; make another Domain
                  rule: self == oldSelf
            required:
            - domainName
            type: object
          status:
            description: How the proofs stand.
            nullable: true
            properties:
              conditions:
                description: |-
                  `Verified` is True once any proof passes. `VerifiedDNS`, `VerifiedDNSZone` and
                  `VerifiedHTTP` say how each fared.
                items:
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, and what to do about it.
                      type: string
                    observedGeneration:
                      description: The generation of the object that the condition
                        speaks of.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              delegation:
                description: The state of the proof by delegation.
                nullable: true
                properties:
                  marked:
                    description: The operator keeps a TXT record in that zone, to
                      see whether resolvers reach it.
                    type: boolean
                  seenElsewhere:
                    description: |-
                      While that zone existed, the domain was seen not to be delegated to it. So a later
                      delegation is meant for it.
                    type: boolean
                  zone:
                    description: The DNSZone of this namespace that covers the domain.
                    type: string
                required:
                - zone
                type: object
              failingSince:
                description: Since when no proof of a verified domain has passed.
                format: date-time
                nullable: true
                type: string
              observedRetry:
                description: The last value of the annotation `zonewright.dev/retry`
                  that was acted on.
                nullable: true
                type: string
              provedByPage:
                description: The last proof to pass was the page, which proves that
                  one hostname and none below it.
                type: boolean
              registration:
                description: What the registry says of the registered domain, once
                  this one is verified.
                nullable: true
                properties:
                  domain:
                    default: ""
                    description: The registered domain at or above this one.
                    type: string
                  expiresAt:
                    description: When the registration ends, unless it is renewed.
                    format: date-time
                    nullable: true
                    type: string
                  nameServers:
                    description: The servers that the registry delegates it to.
                    items:
                      type: string
                    type: array
                  registrar:
                    description: The name of its registrar.
                    nullable: true
                    type: string
                type: object
              verification:
                description: What to publish. One of the two is enough; leave it in
                  place, since it is checked again.
                nullable: true
                properties:
                  dnsRecord:
                    description: A record to add wherever the domain's DNS is.
                    properties:
                      content:
                        description: Its value.
                        type: string
                      name:
                        description: The record's full name.
                        type: string
                      type:
                        description: Always `TXT`.
                        type: string
                    required:
                    - content
                    - name
                    - type
                    type: object
                  httpToken:
                    description: A page to serve from wherever the domain points.
                    properties:
                      body:
                        description: Its whole content.
                        type: string
                      url:
                        description: The page's address.
                        type: string
                    required:
                    - body
                    - url
                    type: object
                required:
                - dnsRecord
                - httpToken
                type: object
            type: object
        required:
        - spec
        title: Domain
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "zonewright-view"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [zonewright.dev]
    resources: ["cloudflaretunnels","dnsproviders","dnsrecords","dnszones","domains","httpproxies","dnsconnectors"]
    verbs: ["get","list","watch"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "zonewright-edit"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [zonewright.dev]
    resources: ["cloudflaretunnels","dnsproviders","dnsrecords","dnszones","domains","httpproxies"]
    verbs: ["get","list","watch","create","update","patch","delete","deletecollection"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
    - ""
    resources:
    - namespaces
    - nodes
    - pods
    - services
    verbs:
    - list
    - watch
  - apiGroups:
    - discovery.k8s.io
    resources:
    - endpointslices
    verbs:
    - list
    - watch
  - apiGroups:
    - externaldns.k8s.io
    resources:
    - dnsendpoints
    verbs:
    - list
    - watch
  - apiGroups:
    - gateway.networking.k8s.io
    resources:
    - gatewayclasses
    - gateways
    - grpcroutes
    - httproutes
    - listenersets
    - referencegrants
    - tcproutes
    - tlsroutes
    - udproutes
    verbs:
    - list
    - watch
  - apiGroups:
    - networking.k8s.io
    resources:
    - ingressclasses
    - ingresses
    verbs:
    - list
    - watch
  - apiGroups:
    - zonewright.dev
    resources:
    - cloudflaretunnels
    - dnsrecords
    - dnszones
    verbs:
    - list
    - watch
  - apiGroups:
    - zonewright.dev
    resources:
    - dnsproviders
    - dnszones
    - dnsconnectors
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - zonewright.dev
    resources:
    - dnsrecords
    verbs:
    - get
    - list
    - watch
    - create
    - update
    - patch
    - delete
  - apiGroups:
    - zonewright.dev
    resources:
    - dnsproviders/status
    - dnszones/status
    - dnsrecords/status
    - dnsconnectors/status
    verbs:
    - update
  - apiGroups:
    - zonewright.dev
    resources:
    - cloudflaretunnels
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - zonewright.dev
    resources:
    - cloudflaretunnels/status
    verbs:
    - update
  - apiGroups:
    - zonewright.dev
    resources:
    - httpproxies
    verbs:
    - list
    - watch
    - patch
  - apiGroups:
    - zonewright.dev
    resources:
    - domains
    verbs:
    - list
    - watch
    - create
  - apiGroups:
    - zonewright.dev
    resources:
    - httpproxies/status
    - domains/status
    verbs:
    - update
  - apiGroups:
    - ""
    resources:
    - namespaces
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - get
    - list
    - watch
    - patch
  - apiGroups:
    - admissionregistration.k8s.io
    resourceNames:
    - zonewright
    resources:
    - validatingwebhookconfigurations
    verbs:
    - get
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "zonewright"
subjects:
  - kind: ServiceAccount
    name: "zonewright"
    namespace: "zonewright"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "zonewright"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
    - list
    - create
    - update
    - delete
  - apiGroups:
    - ""
    resources:
    - secrets
    verbs:
    - create
  - apiGroups:
    - ""
    resourceNames:
    - zonewright-tls
    resources:
    - secrets
    verbs:
    - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "zonewright"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "zonewright"
subjects:
  - kind: ServiceAccount
    name: "zonewright"
    namespace: "zonewright"
---
apiVersion: v1
kind: Service
metadata:
  name: "zonewright"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: "zonewright"
    app.kubernetes.io/instance: "zonewright"
  ports:
    - {name: http, port: 7979, targetPort: http, protocol: TCP}
---
apiVersion: v1
kind: Service
metadata:
  name: "zonewright-admission"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: "zonewright"
    app.kubernetes.io/instance: "zonewright"
  ports:
    - {name: admission, port: 443, targetPort: admission, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "zonewright"
  namespace: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
  selector:
    matchLabels:
      app.kubernetes.io/name: "zonewright"
      app.kubernetes.io/instance: "zonewright"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: zonewright
        app.kubernetes.io/name: zonewright
    spec:
      serviceAccountName: "zonewright"
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 65534
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: zonewright
            app.kubernetes.io/name: zonewright
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      containers:
        - name: zonewright
          image: "zonewright:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - "--namespace=zonewright"
            - --http-address=:7979
            - "--coredns-namespace=kube-system"
            - --webhook-address=:9443
            - "--webhook-configuration=zonewright"
            - "--log-level=info"
            - "--log-format=text"
          ports:
            - {name: http, containerPort: 7979, protocol: TCP}
            - {name: admission, containerPort: 9443, protocol: TCP}
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /healthz
              port: http
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: "zonewright"
  labels:
    app.kubernetes.io/instance: zonewright
    app.kubernetes.io/name: zonewright
    app.kubernetes.io/version: 0.1.0
webhooks:
  - name: validate.zonewright.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service:
        name: "zonewright-admission"
        namespace: "zonewright"
        path: /validate
    matchConditions:
      - name: not-the-operator
        expression: "request.userInfo.username != 'system:serviceaccount:zonewright:zonewright'"
    rules:
      - apiGroups: [zonewright.dev]
        apiVersions: [v1alpha1]
        resources: [dnsproviders, dnsrecords, dnszones, domains, httpproxies]
        operations: [CREATE, UPDATE]
      - apiGroups: [zonewright.dev]
        apiVersions: [v1alpha1]
        resources: [domains]
        operations: [DELETE]
