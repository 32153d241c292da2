"""A real kube-apiserver and etcd on loopback. With no controllers and no nodes, nothing in it runs."""

import json
import secrets
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.system.processes import until

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Kubectl:
    config: Path

    def attempt(self, *arguments, objects=()):
        command = ["kubectl", f"--kubeconfig={self.config}", f"--cache-dir={self.config.parent / 'cache'}"]
        text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
        return subprocess.run([*command, *arguments], input=text, capture_output=True, text=True)

    def __call__(self, *arguments, objects=()):
        done = self.attempt(*arguments, objects=objects)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def acting_as(self, account):
        """With the rights of a service account."""
        config = json.loads(self.config.read_text())
        config["users"][0]["user"]["token"] = self("create", "token", account).strip()
        path = self.config.with_name(f"{account}.json")
        path.write_text(json.dumps(config))
        return Kubectl(path)


@contextmanager
def api_server(folder, namespace):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(3)]
        port, store_port, peer_port = (each.getsockname()[1] for each in held)
    store, peer, token = f"http://{HOST}:{store_port}", f"http://{HOST}:{peer_port}", secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    key = ec.generate_private_key(ec.SECP256R1())
    (folder / "key").write_bytes(
        key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    )
    programs = {
        "etcd": {
            "data-dir": "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
        },
        "kube-apiserver": {
            "etcd-servers": store,
            "bind-address": HOST,
            "advertise-address": HOST,
            "endpoint-reconciler-type": "none",  # the others refuse a loopback address
            "secure-port": port,
            "cert-dir": ".",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": f"https://{HOST}:{port}",
            "service-account-key-file": "key",
            "service-account-signing-key-file": "key",
            "service-cluster-ip-range": "10.0.0.0/24",
        },
    }
    cluster = {"server": f"https://{HOST}:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": namespace}}],
        "current-context": "it",
    }
    kubectl = Kubectl(folder / "admin.json")
    kubectl.config.write_text(json.dumps(config))

    with ExitStack() as stack:
        log, started = stack.enter_context((folder / "log").open("wb")), []
        for name, flags in programs.items():
            command = [name, *(f"--{flag}={value}" for flag, value in flags.items())]
            started.append(stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)))
            stack.callback(started[-1].kill)

        def is_ready():
            assert all(each.poll() is None for each in started), (folder / "log").read_text()[-3000:]
            return kubectl.attempt("get", "--raw=/readyz").returncode == 0

        until(is_ready)
        yield kubectl
