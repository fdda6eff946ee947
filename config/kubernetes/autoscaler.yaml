# Needs smalti_queue_depth in the custom metrics API, from Prometheus and an adapter.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: smalti
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: smalti }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    # Requests and stored jobs that wait or run on a replica. A replica takes at most 16 stored
    # jobs, so the target must be below 16, or a backlog of them would never add a replica.
    - type: Pods
      pods:
        metric: { name: smalti_queue_depth }
        target: { type: AverageValue, averageValue: "10" }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
      policies:
        - { type: Pods, value: 1, periodSeconds: 60 }
