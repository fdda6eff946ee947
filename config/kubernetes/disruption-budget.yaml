apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: smalti
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: smalti
