# `shiwake deploy` registers these with your own names, schedules and time zone. To use the file as it is, edit
# it and run `prefect deploy --all --prefect-file deployments/prefect.yaml`.
name: shiwake
pull: [] # the flows come from the worker's installed package

definitions:
  pool: &pool {name: shiwake}
  # A run that is due while the last one still goes on is dropped: the next one does its work.
  one-at-a-time: &one-at-a-time {limit: 1, collision_strategy: CANCEL_NEW}

deployments:
  - name: enquiries
    entrypoint: shiwake.flows.ingest.refresh
    parameters: {dataset: enquiries}
    schedules: [{cron: "0 2 * * *", timezone: Asia/Tokyo}]
    concurrency_limit: *one-at-a-time
    work_pool: *pool

  - name: support
    entrypoint: shiwake.flows.retrain.retrain
    parameters: {dataset: enquiries, name: support}
    schedules: [{cron: "0 3 * * MON", timezone: Asia/Tokyo}]
    concurrency_limit: *one-at-a-time
    work_pool: *pool

  - name: support
    entrypoint: shiwake.flows.classify.classify_new
    parameters: {prefix: "s3://example/dumps", model: support, out: "s3://example/sorted"}
    schedules: [{cron: "0 1 * * *", timezone: Asia/Tokyo}]
    concurrency_limit: *one-at-a-time
    work_pool: *pool

  - name: ad-hoc
    entrypoint: shiwake.flows.grid.compare
    parameters: {datasets: [enquiries]}
    concurrency_limit: {limit: 1, collision_strategy: ENQUEUE}
    work_pool: *pool

  - name: ad-hoc
    entrypoint: shiwake.flows.classify.classify
    parameters: {model: support}
    concurrency_limit: {limit: 2, collision_strategy: ENQUEUE}
    work_pool: *pool
