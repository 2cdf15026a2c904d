# A tenant's own hostname in front of an origin. Install the chart with operator.proxy set.
apiVersion: zonewright.dev/v1alpha1
kind: HTTPProxy
metadata: {name: web, namespace: default}
spec:
  hostnames: [www.customer.example]
  rules:
    - backends: [{endpoint: "https://origin.example.net"}]
---
# The operator would make this Domain itself. Its status gives the token to publish.
apiVersion: zonewright.dev/v1alpha1
kind: Domain
metadata: {name: customer.example, namespace: default}
spec:
  domainName: customer.example
