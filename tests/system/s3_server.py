"""A real S3 server (SeaweedFS) on loopback."""

import json
import secrets
import subprocess
import time
import uuid

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.system.processes import free_ports

START_TIMEOUT_S = 120
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class S3Server:
    def __init__(self, folder):
        self.folder = folder
        self.ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(folder / "no-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
        }
        key, secret = self.environment["AWS_ACCESS_KEY_ID"], self.environment["AWS_SECRET_ACCESS_KEY"]
        user = {"name": key, "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.client = boto3.Session(key, secret, region_name="us-east-1").client(
            "s3",
            endpoint_url=self.environment["AWS_ENDPOINT_URL"],
            config=Config(retries={"total_max_attempts": 1}, read_timeout=20),
        )

    def start(self):
        """After stop, it comes back with the same address and objects."""
        flags = {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self.folder,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "master.electionTimeout": "500ms",
            "volume.max": 1000,  # each bucket takes volumes of its own
            "volume.minFreeSpace": "100MiB",
            "s3.config": self.folder / "s3.json",
            "s3.port.iceberg": 0,
            # Short, because a socket's path holds about 100 bytes.
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
        } | self.ports
        command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.client.put_object(Bucket=self.new_bucket()[5:], Key="ready", Body=b"." * 100_000)
                return
            except BotoCoreError, ClientError:
                time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        """Its s3:// URI."""
        name = f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
