apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow}
spec:
  strategy: {type: Recreate} # a new version migrates the database
  selector: {matchLabels: {app: mlflow}}
  template:
    metadata: {labels: {app: mlflow}}
    spec:
      containers:
        - name: main
          image: shiwake
          command: [sh, /etc/mlflow/mlflow.sh]
          envFrom: [{configMapRef: {name: mlflow}}, {configMapRef: {name: storage}}, {secretRef: {name: s3}}]
          env:
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: servers, key: MLFLOW_DB_PASSWORD}}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom: {secretKeyRef: {name: servers, key: MLFLOW_FLASK_SERVER_SECRET_KEY}}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: logins, key: MLFLOW_TRACKING_PASSWORD}}
          resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}
          readinessProbe: &probe {httpGet: {path: /health, port: 5000}, timeoutSeconds: 10}
          livenessProbe: *probe
          startupProbe: {<<: *probe, failureThreshold: 180}
          volumeMounts: [{name: files, mountPath: /etc/mlflow}]
      volumes: [{name: files, configMap: {name: mlflow-files}}]
---
apiVersion: v1
kind: Service
metadata: {name: mlflow}
spec: {selector: {app: mlflow}, ports: [{port: 5000}]}
