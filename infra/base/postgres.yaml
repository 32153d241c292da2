apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: main
          image: postgres:17-bookworm
          envFrom: [{secretRef: {name: servers}}]
          env: [{name: PGDATA, value: /var/lib/postgresql/data/17}] # a volume's top is neither empty nor ours
          resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}
          readinessProbe: &probe {exec: {command: [pg_isready, --host, 127.0.0.1]}, timeoutSeconds: 5}
          livenessProbe: *probe
          startupProbe: {<<: *probe, failureThreshold: 60}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: first-start, mountPath: /docker-entrypoint-initdb.d}
      volumes: [{name: first-start, configMap: {name: postgres}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec: {selector: {app: postgres}, ports: [{port: 5432}]}
