# A record that follows the cluster's public address, which three public services are asked for.
apiVersion: zonewright.dev/v1alpha1
kind: DNSRecord
metadata: {name: home, namespace: default}
spec:
  records:
    - {name: home.example.com, type: A, ttl: 60, publicAddress: {}}
