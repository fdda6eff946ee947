# One replica for each GPU. The autoscaler sets how many.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: smalti
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: smalti
  strategy:
    # Stop an old pod first, since a new one can start only on a free GPU.
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    metadata:
      labels: *labels
    spec:
      # Where NVIDIA's runtime is not the nodes' default, as on k3s, uncomment this to get the driver:
      # runtimeClassName: nvidia
      automountServiceAccountToken: false
      # More than drain_delay plus twice timeout. An upload that takes longer adds nothing.
      terminationGracePeriodSeconds: 140
      securityContext:
        runAsNonRoot: true
        runAsUser: 8770
        runAsGroup: 8770
        fsGroup: 8770
        # Where only a group may open the nodes' /dev/nvidia*, give its number:
        # supplementalGroups: [44]
        seccompProfile: { type: RuntimeDefault }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: smaltid
          image: smalti
          env:
            - { name: SMALTI_LISTEN, value: "0.0.0.0:8770" }
            - { name: SMALTI_DEVICES, value: cuda }
            - { name: SMALTI_DATA_DIR, value: /var/lib/smalti }
            - { name: SMALTI_API_KEYS_FILE, value: /etc/smalti/secret/keys }
            # Time for every node to stop sending requests to a pod that is leaving.
            - { name: SMALTI_DRAIN_DELAY, value: 10s }
            # Uploads under way may take several times this in the `spool` volume.
            - { name: SMALTI_MAX_ARCHIVE, value: 4G }
            - name: SMALTI_THREADS
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
            - name: SMALTI_DATABASE
              valueFrom:
                secretKeyRef: { name: smalti, key: database }
          ports:
            - { name: http, containerPort: 8770 }
          resources:
            requests: { cpu: 8, memory: 16Gi, ephemeral-storage: 32Gi }
            limits: { memory: 16Gi, nvidia.com/gpu: 1 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 2
          # After a GPU's fault the daemon restarts itself; these limits leave it time to do so.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: spool, mountPath: /var/lib/smalti }
            - { name: scratch, mountPath: /tmp }
            - { name: keys, mountPath: /etc/smalti/secret, readOnly: true }
      volumes:
        - { name: spool, emptyDir: {} }
        - { name: scratch, emptyDir: {} }
        - name: keys
          secret:
            secretName: smalti
            defaultMode: 0440
            items: [{ key: keys, path: keys }]
