# The operator adds the Service ray-head-svc, the autoscaler, /dev/shm, and each node's RAY_ADDRESS and token.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: ray}
  upgradeStrategy: {type: Recreate} # or the head would keep its old image
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    securityContext: &container {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"} # it runs the jobs' drivers, and no task
    template:
      spec:
        securityContext: &pod {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
        containers:
          - name: main
            image: shiwake
            securityContext: *container
            envFrom: &environment
              - configMapRef: {name: quiet}
              - configMapRef: {name: storage}
              - secretRef: {name: s3}
            resources: {requests: {cpu: 1, memory: 8Gi}, limits: {cpu: 2, memory: 8Gi}}
            readinessProbe: &probe {httpGet: {path: /api/healthz, port: 52365}, timeoutSeconds: 10}
            livenessProbe: &patient-probe {<<: *probe, failureThreshold: 60}
            volumeMounts: # without this file, a head asks the cloud metadata addresses where it runs
              - name: home
                mountPath: /home/shiwake/ray_bootstrap_config.yaml
                subPath: ray_bootstrap_config.yaml
        volumes: [{name: home, configMap: {name: ray-home}}]
  workerGroupSpecs:
    - groupName: training
      resources: {training: "1"}
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      template: &gpu-node
        spec:
          securityContext: *pod
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
          containers:
            - name: main
              image: shiwake-gpu
              securityContext: *container
              envFrom: *environment
              resources: {limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}}
              readinessProbe: *probe
              livenessProbe: *patient-probe
    - groupName: scoring
      resources: {scoring: "1"}
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      template: *gpu-node
