"""Makes the work pool that a YAML file describes, or updates its template, and becomes its worker.

`prefect worker start` never updates a template, and `prefect work-pool create` makes the server call out.
"""

import os
import sys
from pathlib import Path
from string import Template

import yaml
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.exceptions import ObjectAlreadyExists


def read_pool(path: Path) -> WorkPoolCreate:
    """$NAME in the file stands for that environment variable."""
    return WorkPoolCreate(**yaml.safe_load(Template(path.read_text()).substitute(os.environ)))


def register(pool: WorkPoolCreate) -> None:
    with get_client(sync_client=True) as client:
        try:
            client.create_work_pool(pool)
        except ObjectAlreadyExists:
            if (found := client.read_work_pool(pool.name).type) != pool.type:
                sys.exit(
                    f"The work pool {pool.name} is of type {found}, not {pool.type}. Remove it with "
                    f"`prefect work-pool delete {pool.name}`, start this worker, and deploy again."
                )
            # The template alone, so that a paused pool stays paused.
            client.update_work_pool(pool.name, WorkPoolUpdate(base_job_template=pool.base_job_template))


if __name__ == "__main__":
    pool = read_pool(Path(sys.argv[1]))
    register(pool)
    flags = ["--pool", pool.name, "--install-policy", "never", "--with-healthcheck", *sys.argv[2:]]
    os.execvp("prefect", ["prefect", "worker", "start", *flags])
