# The work pool, read by start_worker.py. A flow run needs no GPU: it hands training and large dumps to Ray.
name: shiwake
type: kubernetes
base_job_template:
  variables:
    type: object
    properties:
      image: {type: string, default: "$FLOW_IMAGE", description: Of the same version as the Ray nodes}
      cpus: {type: integer, minimum: 1, default: 2, description: CPUs of the flow's own process}
      memory: {type: string, default: 8Gi}
      disk: {type: string, default: 20Gi, description: Room to stage data and results}
      env: {type: object, additionalProperties: {type: string}, description: More environment variables}
  job_configuration:
    namespace: $NAMESPACE
    env: {OMP_NUM_THREADS: "{{ cpus }}"}
    job_manifest:
      apiVersion: batch/v1
      kind: Job
      spec:
        backoffLimit: 0 # Prefect then schedules an evicted run again
        ttlSecondsAfterFinished: 86400
        template:
          spec:
            parallelism: 1 # Prefect asks for these two here, and Kubernetes ignores them
            completions: 1
            restartPolicy: Never
            enableServiceLinks: false
            automountServiceAccountToken: false
            securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
            containers:
              - name: prefect-job
                image: "{{ image }}"
                workingDir: /data # empty: Prefect copies the working folder before each run
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                resources:
                  limits: {cpu: "{{ cpus }}", memory: "{{ memory }}", ephemeral-storage: "{{ disk }}"}
                envFrom:
                  - configMapRef: {name: flows}
                  - configMapRef: {name: storage}
                  - secretRef: {name: logins}
                  - secretRef: {name: s3}
                env:
                  - name: RAY_AUTH_TOKEN
                    valueFrom: {secretKeyRef: {name: ray, key: auth_token}}
