# An overlay names the images and makes the ConfigMap `storage`. docs/operating.md has the Secrets.
namespace: shiwake
resources: [namespace.yaml, postgres.yaml, mlflow.yaml, prefect.yaml, worker.yaml, ray.yaml]
configurations: [references.yaml]

configMapGenerator:
  - {name: postgres, files: [databases.sql]}
  - {name: mlflow, envs: [mlflow.env]}
  - {name: mlflow-files, files: [mlflow.sh, mlflow-auth.ini]}
  - {name: prefect, envs: [prefect.env]}
  - {name: pool, files: [pool.yaml=kubernetes-pool.yaml]}
  # Named by the RayCluster or the work pool, where kustomize would not add the suffix.
  - {name: flows, envs: [flows.env], options: &plain {disableNameSuffixHash: true}}
  - {name: quiet, envs: [quiet.env], options: *plain}
  - {name: ray-home, files: [ray_bootstrap_config.yaml], options: *plain}

patches:
  - {path: common.yaml, target: {kind: Deployment|StatefulSet}}
