apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - zonewright.yaml
images:
  - name: zonewright
    # Where you pushed the image.
    newName: zonewright
