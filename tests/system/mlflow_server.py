"""MLflow as a team runs it, on loopback: Debian's Postgres for runs, and an S3 server for artifacts."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from shiwake.tasks.processes import stop
from tests.system.processes import free_ports, until


class MlflowServer:
    def __init__(self, s3_server):
        self.s3_server, self.bucket = s3_server, s3_server.new_bucket()
        self.port, self.database_port = free_ports(2)
        self.uri = f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, "-m", "mlflow", "server", "--port", str(self.port), "--workers", "1"]
        command += [
            "--backend-store-uri",
            f"postgresql+psycopg2://tester@127.0.0.1:{self.database_port}/postgres",
        ]
        command += ["--artifacts-destination", self.bucket]
        environment = (
            os.environ | self.s3_server.environment | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        )
        environment.pop("SHIWAKE_HOME", None)
        with (self.folder / "mlflow.log").open("ab") as log:
            self.process = subprocess.Popen(command, env=environment, cwd=self.folder, stdout=log, stderr=log)
        until(self._answers)

    def stop(self):
        stop(self.process.pid)
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "mlflow.log").read_text()[-3000:]
        with suppress(OSError), urlopen(f"{self.uri}/health", timeout=5):
            return True

    def _postgres(self, program, *arguments):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        subprocess.run(
            [programs / program, "-D", self.folder / "data", *arguments],
            user=self.owner,
            cwd=self.folder,
            env={},
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))
        self.owner = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.owner:
            shutil.chown(self.folder, self.owner)
        self._postgres("initdb", "--username=tester", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-p {self.database_port} -h 127.0.0.1 -k {self.folder} -F"
        self._postgres("pg_ctl", "start", "-o", options, "-l", self.folder / "postgres.log")
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        self._postgres("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self.folder)
