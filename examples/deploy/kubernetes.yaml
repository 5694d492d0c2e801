# Not run by the tests. It needs the image of the Dockerfile beside it, and these three:
#
#   kubectl create secret generic toolcell \
#     --from-literal=TOOLCELL_TOKEN="$(openssl rand -hex 32)" \
#     --from-literal=TOOLCELL_STATE_KEY="$(openssl rand -hex 32)"
#   kubectl create configmap toolcell-config --from-file=toolcell.toml
#   kubectl create configmap toolcell-plugins --from-file=my-plugins/
#
# Add the Service's name to `allowed_hosts` in toolcell.toml. A change to either ConfigMap takes effect
# with no restart. A ConfigMap holds 1 MiB; for more plugins, mount a shared volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolcell
spec:
  replicas: 2
  selector:
    matchLabels: { app: toolcell }
  template:
    metadata:
      labels: { app: toolcell }
    spec:
      automountServiceAccountToken: false
      # A Service named toolcell would otherwise set TOOLCELL_* variables.
      enableServiceLinks: false
      # Longer than the preStop pause and the longest `timeout` limit together.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: toolcell
          image: registry.example.com/toolcell:0.1.0
          ports:
            - { name: http, containerPort: 8000 }
          envFrom:
            - secretRef: { name: toolcell }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          lifecycle:
            # Gives the Service time to stop sending here before SIGTERM closes the port.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            # Above `memory` under [host], which is 4 GiB by default, with room for compiling.
            limits: { memory: 6Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/toolcell, readOnly: true }
            - { name: plugins, mountPath: /plugins, readOnly: true }
            - { name: home, mountPath: /var/lib/toolcell }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: toolcell-config } }
        - { name: plugins, configMap: { name: toolcell-plugins } }
        - { name: home, emptyDir: {} }
        - { name: temporary, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: toolcell
spec:
  selector: { app: toolcell }
  # For sessions and kept instances. Behind an ingress, have that hash the Authorization header instead.
  sessionAffinity: ClientIP
  ports:
    - { name: http, port: 80, targetPort: http }
