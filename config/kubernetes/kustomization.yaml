# kubectl apply -k config/kubernetes, after making the secret that docs/scaling.md describes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
images:
  # Where you have pushed the `cuda` target of docker/Dockerfile.
  - name: smalti
    newName: registry.example.com/smalti
    newTag: cuda
