# The same groups on nodes without a GPU. Put in your own image and bucket.
namespace: shiwake
resources: [../../base]

images:
  - {name: shiwake, newName: shiwake, newTag: 0.1.0-cpu}
  - {name: shiwake-gpu, newName: shiwake, newTag: 0.1.0-cpu}

configMapGenerator:
  - name: storage
    options: {disableNameSuffixHash: true}
    literals:
      - SHIWAKE_WORK=s3://your-bucket/work
      - SHIWAKE_DATASETS=s3://your-bucket/datasets
      - MLFLOW_ARTIFACTS_DESTINATION=s3://your-bucket/mlflow
      - AWS_DEFAULT_REGION=us-east-1 # and AWS_ENDPOINT_URL, for a store other than Amazon's

patches:
  - target: {kind: RayCluster}
    patch: |
      - {op: remove, path: /spec/workerGroupSpecs/0/template/spec/tolerations}
      - {op: remove, path: /spec/workerGroupSpecs/1/template/spec/tolerations}
      - {op: remove, path: /spec/workerGroupSpecs/0/template/spec/containers/0/resources/limits/nvidia.com~1gpu}
      - {op: remove, path: /spec/workerGroupSpecs/1/template/spec/containers/0/resources/limits/nvidia.com~1gpu}
