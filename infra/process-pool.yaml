# The work pool of compose.yaml. A flow run is a child of the worker, and has its environment.
name: shiwake
type: process
base_job_template:
  variables:
    type: object
    properties:
      cpus: {type: integer, minimum: 1, default: 2, description: Threads of the flow's own process}
      env: {type: object, additionalProperties: {type: string}, description: More environment variables}
  job_configuration:
    env: {OMP_NUM_THREADS: "{{ cpus }}"}
