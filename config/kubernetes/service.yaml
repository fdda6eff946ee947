apiVersion: v1
kind: Service
metadata:
  name: smalti
  labels:
    app.kubernetes.io/name: smalti
spec:
  selector:
    app.kubernetes.io/name: smalti
  ports:
    - { name: http, port: 8770, targetPort: http }
