# Starts a Job for each flow run. It has a flow run's environment, so `shiwake` commands work in it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata:
      labels: {app: worker}
      annotations: {flow-image: shiwake}
    spec:
      serviceAccountName: worker
      containers:
        - name: main
          image: shiwake
          command: [python, /usr/src/shiwake/infra/start_worker.py, /etc/worker/pool.yaml]
          envFrom:
            - configMapRef: {name: flows}
            - configMapRef: {name: storage}
            - secretRef: {name: logins}
            - secretRef: {name: s3}
          env:
            - name: RAY_AUTH_TOKEN
              valueFrom: {secretKeyRef: {name: ray, key: auth_token}}
            - name: FLOW_IMAGE
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['flow-image']"}}
            - name: NAMESPACE
              valueFrom: &namespace {fieldRef: {fieldPath: metadata.namespace}}
            - name: PREFECT_INTEGRATIONS_KUBERNETES_OBSERVER_NAMESPACES
              valueFrom: *namespace
            # Or the worker writes the login into each Job.
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_NAME, value: logins}
            - {name: PREFECT_INTEGRATIONS_KUBERNETES_WORKER_API_AUTH_STRING_SECRET_KEY, value: PREFECT_API_AUTH_STRING}
          resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {cpu: 2, memory: 4Gi}}
          readinessProbe: &probe {httpGet: {path: /health, port: 8080}, timeoutSeconds: 10}
          livenessProbe: *probe
          startupProbe: {<<: *probe, failureThreshold: 30}
          volumeMounts: [{name: pool, mountPath: /etc/worker}]
      volumes: [{name: pool, configMap: {name: pool}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: worker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: worker}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods, pods/log, events], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: worker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: worker}
subjects: [{kind: ServiceAccount, name: worker}]
