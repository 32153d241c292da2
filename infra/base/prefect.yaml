apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect}
spec:
  strategy: {type: Recreate} # two servers would need Redis
  selector: {matchLabels: {app: prefect}}
  template:
    metadata: {labels: {app: prefect}}
    spec:
      containers:
        - name: main
          image: shiwake
          command: [prefect, server, start]
          envFrom: [{configMapRef: {name: prefect}}]
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: servers, key: PREFECT_DB_PASSWORD}}
            - name: PREFECT_SERVER_API_AUTH_STRING
              valueFrom: {secretKeyRef: {name: logins, key: PREFECT_API_AUTH_STRING}}
          resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}
          readinessProbe: {httpGet: {path: /api/ready, port: 4200}, timeoutSeconds: 10}
          livenessProbe: &probe {httpGet: {path: /api/health, port: 4200}, timeoutSeconds: 10}
          startupProbe: {<<: *probe, failureThreshold: 180}
---
apiVersion: v1
kind: Service
metadata: {name: prefect}
spec: {selector: {app: prefect}, ports: [{port: 4200}]}
