# The agent has a namespace of its own, so that the followed stack can neither read its Secret nor change its Pod.
apiVersion: v1
kind: Namespace
metadata:
  name: windlass-agent
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Secret
metadata:
  name: agent
stringData:
  WINDLASS_REPO: ${{ vars.repo }}
---
# A context with no cluster and no user stands for the Pod's service account.
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeconfig
data:
  config: |
    current-context: self
    contexts:
      - {name: self, context: {namespace: default}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  annotations:
    windlass/restart-on: Secret/windlass-agent/agent
spec:
  selector:
    matchLabels: {app: windlass-agent}
  template:
    metadata:
      labels: {app: windlass-agent}
    spec:
      serviceAccountName: agent
      # Time for a run that is stopped to finish its writes and free its locks.
      terminationGracePeriodSeconds: 60
      # The Pod's pause process then reaps the helpers that git leaves behind.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: windlass
          image: ${{ vars.image }}
          args: >-
            ${{ ['serve', vars.path, '--ref=' + vars.ref, '--listen=0.0.0.0:8477']
              + (vars.site == '' ? [] : ['--cluster=' + vars.site, '--context=' + vars.site + '=self']) }}
          env:
            - {name: KUBECONFIG, value: /etc/windlass/config}
            - {name: WINDLASS_USER, value: agent}
          envFrom:
            - secretRef: {name: agent}
          ports:
            - {name: http, containerPort: 8477}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kubeconfig, mountPath: /etc/windlass}
            - {name: home, mountPath: /home/windlass}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kubeconfig, configMap: {name: kubeconfig}}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: agent
  labels: {app: windlass-agent}
spec:
  selector: {app: windlass-agent}
  ports:
    - {name: http, port: 8477, targetPort: http}
---
# The page has no login. `kubectl port-forward` still reaches it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agent
spec:
  podSelector: {}
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: ${{ vars.monitoring }}
      ports:
        - port: http
