apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  replicas: 1 # stated, so that applying starts what was scaled to zero
  template:
    spec:
      enableServiceLinks: false # they would set MLFLOW_PORT to a URL
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: main
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
