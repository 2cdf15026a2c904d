apiVersion: v1
kind: Namespace
metadata:
  name: zonewright
  labels:
    pod-security.kubernetes.io/enforce: restricted
