"""infra/, as the programs that read it see it. Nothing here runs a container.

With KUBERAY_CRDS set to KubeRay's ray-operator/config/crd/bases, the RayCluster is checked against them too.
"""

import asyncio
import json
import os
import re
import secrets
import subprocess
import sys
import uuid
from functools import cache
from pathlib import Path

import pytest
import yaml
from prefect.client.schemas import FlowRun
from prefect.workers.process import ProcessJobConfiguration
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

from infra.start_worker import read_pool
from shiwake.lib.quiet import SILENT
from tests.system.kubernetes import api_server
from tests.system.processes import until

INFRA = Path(__file__).parents[2] / "infra"
OVERLAYS = sorted(path.name for path in (INFRA / "overlays").iterdir())
NAMESPACE = "shiwake"
BOOTSTRAP = "/home/shiwake/ray_bootstrap_config.yaml"
IS_SECRET = re.compile(r".*(PASSWORD|TOKEN|AUTH_STRING|ACCESS_KEY|SERVER_SECRET_KEY)").fullmatch
FLOW_RUN_NEEDS = {
    *("PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "RAY_ADDRESS", "RAY_AUTH_MODE", "RAY_AUTH_TOKEN"),
    *("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"),
    *("SHIWAKE_WORK", "SHIWAKE_DATASETS", "AWS_SECRET_ACCESS_KEY"),
}
MANUAL = (INFRA.parent / "docs/operating.md").read_text()
# Made-up values for the Secrets that the manual says to create.
SECRETS = {
    name: {key: secrets.token_hex() for key in re.findall(r"--from-literal (\w+)=", rest)}
    for name, rest in re.findall(r"create secret generic (\S+)(.*)", MANUAL.replace("\\\n", ""))
}


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def rendered(overlay):
    objects = yaml.safe_load_all(output("kubectl", "kustomize", INFRA / "overlays" / overlay))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def templates(overlay):
    """Of every pod, by the name of its Deployment, StatefulSet or Ray group."""
    objects = rendered(overlay)
    ray = objects["RayCluster", "ray"]["spec"]
    owners = {name: each["spec"] for (_, name), each in objects.items() if "template" in each.get("spec", ())}
    owners |= {"head": ray["headGroupSpec"]} | {each["groupName"]: each for each in ray["workerGroupSpecs"]}
    return {name: owner["template"] for name, owner in owners.items()}


def environment(overlay, template):
    """What the kubelet would give the pod's container. A reference to nothing is a KeyError."""
    [container], found = template["spec"]["containers"], {}
    for source in container.get("envFrom", ()):
        [(kind, name)] = ((kind, reference["name"]) for kind, reference in source.items())
        found |= SECRETS[name] if kind == "secretRef" else rendered(overlay)["ConfigMap", name]["data"]
    notes = template.get("metadata", {}).get("annotations", {})
    fields = {"metadata.namespace": NAMESPACE} | {f"metadata.annotations['{k}']": v for k, v in notes.items()}
    for variable in container.get("env", ()):
        match variable.get("valueFrom"):
            case {"secretKeyRef": {"name": name, "key": key}}:
                found[variable["name"]] = SECRETS[name][key]
            case {"fieldRef": {"fieldPath": path}}:
                found[variable["name"]] = fields[path]
            case _:
                found[variable["name"]] = variable["value"]
    return found


def as_pod(name, template):
    return template | {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}}


def apply(kubectl, overlay):
    """All but the RayCluster, whose kind the server does not know by itself."""
    core = [each for (kind, _), each in rendered(overlay).items() if kind != "RayCluster"]
    return kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f-", objects=core), core


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes"), NAMESPACE) as kubectl:
        apply(kubectl, OVERLAYS[0])
        kubectl("create", "serviceaccount", "default")  # a controller's work
        yield kubectl


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_api_server_accepts_the_manifests(kubectl, overlay):
    said, core = apply(kubectl, overlay)

    assert len(said.splitlines()) == len(core)
    if crds := os.environ.get("KUBERAY_CRDS"):
        kubectl("apply", "--server-side", "-f", f"{crds}/ray.io_rayclusters.yaml")
        until(lambda: kubectl.attempt("get", "rayclusters").returncode == 0)
        kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", str(INFRA / "overlays" / overlay))
        kept = json.loads(kubectl("get", "raycluster/ray", "-ojson"))
        assert kept["spec"]["authOptions"] == {"mode": "token", "secretName": "ray"}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_pod_passes_restricted_pod_security(kubectl, overlay):
    pods = {name: as_pod(name, template) for name, template in templates(overlay).items()}
    pods = json.loads(json.dumps(pods))  # a copy
    pods["postgres"]["spec"]["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "it"}})
    autoscaler = rendered(overlay)["RayCluster", "ray"]["spec"]["autoscalerOptions"]["securityContext"]
    pods["head"]["spec"]["containers"].append({"name": "it", "image": "it", "securityContext": autoscaler})
    create = ("create", "--dry-run=server", "--validate=strict", "-f-")

    assert len(kubectl(*create, objects=pods.values()).splitlines()) == len(pods) == 7
    del pods["head"]["spec"]["securityContext"]
    assert 'PodSecurity "restricted' in kubectl.attempt(*create, objects=[pods["head"]]).stderr


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_container_has_limits_and_probes_and_only_refers_to_secrets(overlay):
    objects, values = rendered(overlay), {value for keys in SECRETS.values() for value in keys.values()}

    assert not any(kind == "Secret" for kind, _ in objects)
    for name, template in templates(overlay).items():
        [container] = template["spec"]["containers"]
        assert container["resources"]["limits"].keys() >= {"cpu", "memory"}, name
        assert container.keys() >= {"readinessProbe", "livenessProbe"}, name
        assert ":" in container["image"], name
        assert {value for key, value in environment(overlay, template).items() if IS_SECRET(key)} <= values
        for volume in template["spec"].get("volumes", ()):
            assert ("ConfigMap", volume["configMap"]["name"]) in objects


def assert_logins_fit(services):
    """Given the environment of each."""
    worker, mlflow, prefect = services["worker"], services["mlflow"], services["prefect"]
    assert worker.keys() >= FLOW_RUN_NEEDS
    assert worker["PREFECT_API_AUTH_STRING"] == prefect["PREFECT_SERVER_API_AUTH_STRING"]
    assert worker["MLFLOW_TRACKING_PASSWORD"] == mlflow["MLFLOW_AUTH_ADMIN_PASSWORD"]
    assert worker["MLFLOW_TRACKING_URI"].split("//")[1] in mlflow["MLFLOW_SERVER_ALLOWED_HOSTS"].split(",")
    assert "--app-name basic-auth" in (INFRA / "base/mlflow.sh").read_text()
    assert mlflow["PGPASSWORD"] == services["postgres"]["MLFLOW_DB_PASSWORD"]
    assert prefect["PGPASSWORD"] == services["postgres"]["PREFECT_DB_PASSWORD"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_each_server_asks_for_the_login_that_flows_have(overlay):
    services = {name: environment(overlay, template) for name, template in templates(overlay).items()}
    auth = rendered(overlay)["RayCluster", "ray"]["spec"]["authOptions"]

    assert_logins_fit(services)
    assert auth["mode"] == "token"
    assert services["worker"]["RAY_AUTH_TOKEN"] == SECRETS[auth["secretName"]]["auth_token"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_ray_nodes_are_silent_and_keep_their_own_address(overlay):
    nodes = {name: templates(overlay)[name] for name in ("head", "training", "scoring")}

    for template in nodes.values():
        found = environment(overlay, template)
        assert found.items() >= SILENT.items()
        assert not found.keys() & {"RAY_ADDRESS", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"}
    [mount] = nodes["head"]["spec"]["containers"][0]["volumeMounts"]
    assert mount["mountPath"] == BOOTSTRAP
    assert rendered(overlay)["ConfigMap", "ray-home"]["data"] == {mount["subPath"]: "{}\n"}


@pytest.mark.parametrize(("overlay", "n_gpus"), [("cpu", 0), ("gpu", 1)])
def test_rays_autoscaler_sees_two_groups_that_scale_from_zero(overlay, n_gpus):
    config = _derive_autoscaling_config_from_ray_cr(rendered(overlay)["RayCluster", "ray"])

    groups = config["available_node_types"]
    assert groups.pop(config["head_node_type"])["resources"]["CPU"] == 0
    assert groups.keys() == {"training", "scoring"}
    for name, group in groups.items():
        assert group["min_workers"] == 0 < group["max_workers"]
        assert {key: group["resources"][key] for key in groups.keys() & group["resources"]} == {name: 1}
        assert group["resources"].get("GPU", 0) == n_gpus
        assert templates(overlay)[name]["spec"]["containers"][0]["image"].endswith(f"-{overlay}")


def configured(kind, pool, variables):
    """The job configuration that a worker makes for a flow run."""
    no_server = object()  # the templates name no block and no Prefect variable
    made = asyncio.run(kind.from_template_and_values(pool.base_job_template, variables, client=no_server))
    flow_run = FlowRun(name="a-run", flow_id=uuid.uuid4())
    made.prepare_for_flow_run(flow_run)
    return made, flow_run


def test_prefects_worker_can_start_a_flow_run_with_the_rights_that_it_has(kubectl, tmp_path):
    worker, as_worker = templates("gpu")["worker"], kubectl.acting_as("worker")
    variables = environment("gpu", worker)
    here = SILENT | variables | {"KUBECONFIG": str(as_worker.config), "HOME": str(tmp_path)}
    del here["PREFECT_API_URL"]  # there is no such server, and no need of one
    here["PREFECT_LOGGING_TO_API_ENABLED"] = "false"

    output(sys.executable, "-m", "tests.system.test_infra", env=here, cwd=INFRA.parent)

    [job] = json.loads(kubectl("get", "jobs", "-ojson"))["items"]
    template = job["spec"]["template"]
    [container] = template["spec"]["containers"]
    assert container["image"] == worker["spec"]["containers"][0]["image"]
    assert container["args"] == ["prefect", "flow-run", "execute"]
    assert container["resources"]["limits"] == {"cpu": "3", "memory": "8Gi", "ephemeral-storage": "20Gi"}
    expected = {name: variables[name] for name in FLOW_RUN_NEEDS} | {"OMP_NUM_THREADS": "3", "A": "b"}
    assert environment("gpu", template).items() >= expected.items()
    assert not any(value in json.dumps(job) for keys in SECRETS.values() for value in keys.values())
    kubectl("create", "--dry-run=server", "-f-", objects=[as_pod("flow-run", template)])
    assert "Forbidden" in as_worker.attempt("get", "secrets").stderr


def start_a_flow_run():
    """In a process of its own, since Prefect and the Kubernetes client read the environment at import."""
    from prefect_kubernetes.worker import KubernetesWorker

    pool = read_pool(INFRA / "base/kubernetes-pool.yaml")
    assert pool.type == KubernetesWorker.type
    made, flow_run = configured(KubernetesWorker.job_configuration, pool, {"cpus": 3, "env": {"A": "b"}})
    asyncio.run(KubernetesWorker(pool.name).run(flow_run, made))


def test_the_process_pool_passes_its_variables_on():
    pool = read_pool(INFRA / "process-pool.yaml")

    by_default, _ = configured(ProcessJobConfiguration, pool, {})
    chosen, _ = configured(ProcessJobConfiguration, pool, {"cpus": 3, "env": {"A": "b"}})

    assert by_default.env["OMP_NUM_THREADS"] == "2"
    assert chosen.env.items() >= {"OMP_NUM_THREADS": "3", "A": "b"}.items()


@pytest.fixture
def dotenv(tmp_path):
    """As the manual says to write it."""
    script = re.search(r"```sh\ncd infra\n(.*?)docker compose", MANUAL, re.DOTALL)[1]
    output("sh", "-ec", script, cwd=tmp_path)
    return tmp_path / ".env"


def compose_config(dotenv):
    command = [
        "docker-compose",
        "-f",
        INFRA / "compose.yaml",
        "--env-file",
        dotenv,
        "config",
        "--format=json",
    ]
    return subprocess.run(command, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})


def test_compose_accepts_its_file_and_the_services_fit_together(dotenv):
    done = compose_config(dotenv)

    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    variables = {name: service["environment"] for name, service in services.items()}
    assert_logins_fit(variables)
    for name, service in services.items():
        assert service.keys() >= {"cpus", "mem_limit", "healthcheck"}, name
        assert service["image"].startswith("shiwake:") or service["user"] == "999:999", name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert all(Path(v["source"]).exists() for v in service.get("volumes", ()) if v["type"] == "bind")
        assert all(
            value in dotenv.read_text() for k, value in variables[name].items() if IS_SECRET(k) and value
        )
    head = re.fullmatch(r"http://(.+):8265", variables["worker"]["RAY_ADDRESS"])[1]
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": variables["worker"]["RAY_AUTH_TOKEN"]}
    assert variables[head].items() >= (SILENT | token).items()
    assert "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER" not in variables[head]
    assert BOOTSTRAP in [volume["target"] for volume in services[head]["volumes"]]
    assert services[head]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_compose_refuses_to_start_with_any_secret_left_empty(dotenv):
    lines = dotenv.read_text().splitlines()

    assert len(lines) > 5
    for name in (line.split("=")[0] for line in lines):
        dotenv.write_text("\n".join([*lines, f"{name}="]))
        done = compose_config(dotenv)
        assert done.returncode != 0
        assert name in done.stderr


if __name__ == "__main__":
    start_a_flow_run()
