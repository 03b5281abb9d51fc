# The same, with the forecast stage on an NVIDIA GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [../base]

patches:
  - path: forecast.yaml
