# Everything on one machine with NVIDIA GPUs. The secrets come from a .env file beside this one.
name: shiwake

x-service: &service
  image: ${SHIWAKE_IMAGE:-shiwake:0.1.0-gpu}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  cpus: 2
  mem_limit: 2g

x-probe: &probe
  test: [CMD-SHELL, 'python -c "from urllib.request import urlopen; urlopen(''$$HEALTH_URL'')"']
  interval: 10s
  timeout: 10s
  start_period: 5m

x-s3: &s3 # passed on if they are set
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:

x-ray-token: &ray-token
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?}

x-files: &files ${SHIWAKE_FILES:?a folder for your labelled files, dumps and results}:/files

services:
  postgres:
    <<: *service
    image: postgres:17-bookworm
    user: 999:999
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      MLFLOW_DB_PASSWORD: ${MLFLOW_DB_PASSWORD:?}
      PREFECT_DB_PASSWORD: ${PREFECT_DB_PASSWORD:?}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./base/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      <<: *probe
      test: [CMD, pg_isready, --host, 127.0.0.1]

  mlflow:
    <<: *service
    command: [sh, /etc/mlflow/mlflow.sh]
    env_file: base/mlflow.env
    environment:
      <<: *s3
      PGPASSWORD: ${MLFLOW_DB_PASSWORD:?}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_FLASK_SERVER_SECRET_KEY:?}
      MLFLOW_ARTIFACTS_DESTINATION: ${SHIWAKE_STORE:-/data}/mlflow
      HEALTH_URL: http://127.0.0.1:5000/health
    volumes:
      - data:/data
      - ./base/mlflow.sh:/etc/mlflow/mlflow.sh:ro
      - ./base/mlflow-auth.ini:/etc/mlflow/mlflow-auth.ini:ro
    ports: [127.0.0.1:5000:5000]
    healthcheck: *probe
    depends_on: {postgres: &healthy {condition: service_healthy}}

  prefect:
    <<: *service
    command: [prefect, server, start]
    env_file: base/prefect.env
    environment:
      PGPASSWORD: ${PREFECT_DB_PASSWORD:?}
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?}
      HEALTH_URL: http://127.0.0.1:4200/api/ready
    ports: [127.0.0.1:4200:4200]
    healthcheck: *probe
    depends_on: {postgres: *healthy}

  ray-head-svc:
    <<: *service
    command: [ray, start, --head, --block, --dashboard-host=0.0.0.0]
    env_file: base/quiet.env
    environment:
      <<: [*s3, *ray-token]
      HEALTH_URL: http://127.0.0.1:8265/api/gcs_healthz
    volumes:
      - data:/data
      - *files
      - ./base/ray_bootstrap_config.yaml:/home/shiwake/ray_bootstrap_config.yaml:ro
    ports: [127.0.0.1:8265:8265]
    healthcheck: *probe
    cpus: ${RAY_CPUS:-4}
    mem_limit: ${RAY_MEMORY:-16g}
    shm_size: ${RAY_MEMORY:-16g}
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: all, capabilities: [gpu]}]}}}

  worker:
    <<: *service
    command: [python, /usr/src/shiwake/infra/start_worker.py, /etc/worker/pool.yaml, --limit, "2"]
    env_file: base/flows.env
    environment:
      <<: [*s3, *ray-token]
      PREFECT_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?}
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?}
      SHIWAKE_HOME: /data/home
      SHIWAKE_WORK: ${SHIWAKE_STORE:-/data}/work
      SHIWAKE_DATASETS: ${SHIWAKE_STORE:-/data}/datasets
      HEALTH_URL: http://127.0.0.1:8080/health
    volumes: [data:/data, *files, ./process-pool.yaml:/etc/worker/pool.yaml:ro]
    healthcheck: *probe
    cpus: 4
    mem_limit: 8g
    depends_on: {mlflow: *healthy, prefect: *healthy, ray-head-svc: *healthy}

volumes:
  data:
  postgres:
