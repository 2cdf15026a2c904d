apiVersion: v2
name: zonewright
description: A Kubernetes DNS operator, and a drop-in replacement for ExternalDNS
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [dns, external-dns, operator]
annotations:
  artifacthub.io/license: Apache-2.0
