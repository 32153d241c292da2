# Training and scoring on NVIDIA GPUs. Put in your own images and bucket.
namespace: shiwake
resources: [../../base]

images:
  - {name: shiwake, newName: shiwake, newTag: 0.1.0-cpu}
  - {name: shiwake-gpu, newName: shiwake, newTag: 0.1.0-gpu}

configMapGenerator:
  - name: storage
    options: {disableNameSuffixHash: true}
    literals:
      - SHIWAKE_WORK=s3://your-bucket/work
      - SHIWAKE_DATASETS=s3://your-bucket/datasets
      - MLFLOW_ARTIFACTS_DESTINATION=s3://your-bucket/mlflow
      - AWS_DEFAULT_REGION=us-east-1 # and AWS_ENDPOINT_URL, for a store other than Amazon's
