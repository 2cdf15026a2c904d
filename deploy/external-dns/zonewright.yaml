# Generated; CONTRIBUTING.md says how.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "external-dns"
  namespace: "external-dns"
  labels:
    app.kubernetes.io/instance: external-dns
    app.kubernetes.io/name: external-dns
    app.kubernetes.io/version: 0.1.0
automountServiceAccountToken: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "external-dns"
  labels:
    app.kubernetes.io/instance: external-dns
    app.kubernetes.io/name: external-dns
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups:
    - ""
    resources:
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
    - networking.k8s.io
    resources:
    - ingresses
    verbs:
    - list
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "external-dns"
  labels:
    app.kubernetes.io/instance: external-dns
    app.kubernetes.io/name: external-dns
    app.kubernetes.io/version: 0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "external-dns"
subjects:
  - kind: ServiceAccount
    name: "external-dns"
    namespace: "external-dns"
---
apiVersion: v1
kind: Service
metadata:
  name: "external-dns"
  namespace: "external-dns"
  labels:
    app.kubernetes.io/instance: external-dns
    app.kubernetes.io/name: external-dns
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    app.kubernetes.io/name: "external-dns"
    app.kubernetes.io/instance: "external-dns"
  ports:
    - {name: http, port: 7979, targetPort: http, protocol: TCP}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "external-dns"
  namespace: "external-dns"
  labels:
    app.kubernetes.io/instance: external-dns
    app.kubernetes.io/name: external-dns
    app.kubernetes.io/version: 0.1.0
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: "external-dns"
      app.kubernetes.io/instance: "external-dns"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: external-dns
        app.kubernetes.io/name: external-dns
    spec:
      serviceAccountName: "external-dns"
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 65534
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      volumes:
      - name: pdns-api-key
        secret:
          items:
          - key: api-key
            path: api-key
          optional: true
          secretName: powerdns
      containers:
        - name: external-dns
          image: "zonewright:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - external-dns
            - "--provider=pdns"
            - "--source=service"
            - "--source=ingress"
            - --pdns-api-key-file=/var/run/zonewright/pdns/api-key
            - "--log-level=info"
            - "--log-format=text"
          ports:
            - {name: http, containerPort: 7979, protocol: TCP}
          envFrom:
          - configMapRef:
              name: external-dns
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
          volumeMounts:
          - mountPath: /var/run/zonewright/pdns
            name: pdns-api-key
            readOnly: true
