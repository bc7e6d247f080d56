"""deploy/kubernetes against a real API server and the real Dask operator."""

import json

import pytest

from tests.services.containers import run_as_processes
from tests.services.kubernetes_api import kubernetes_api
from tests.services.processes import DEPLOY, wait_until


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with kubernetes_api(tmp_path_factory.mktemp("kubernetes")) as kubectl:
        kubectl("apply", "-k", DEPLOY / "kubernetes", "--validate=strict", "--warnings-as-errors")
        wait_until(lambda: len(objects(kubectl, "deployments")) == 3, "the operator", 1)
        kubectl("create", "job", "tonight", "--from=cronjob/hylord-nightly", "--namespace=hylord")
        yield kubectl


def objects(kubectl, kinds):
    return json.loads(kubectl("get", kinds, "--namespace=hylord", "--output=json").stdout)["items"]


def pods(kubectl):
    return [owner["spec"]["template"] for owner in objects(kubectl, "deployments,jobs")]


def try_pod(kubectl, spec, status):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
    create = "create", "--namespace=hylord", "--dry-run=server", "--filename=-"
    return kubectl(*create, input=json.dumps(pod), status=status)


def test_every_pod_is_admitted_under_the_restricted_standard(kubectl):
    specs = [pod["spec"] for pod in pods(kubectl)]
    names = sorted(spec["containers"][0]["name"] for spec in specs)
    assert names == ["nightly", "scheduler", "worker", "worker"]
    for spec in specs:
        try_pod(kubectl, spec, status=0)
    assert "PodSecurity" in try_pod(kubectl, specs[0] | {"securityContext": {}}, status=1).stderr


def test_the_one_service_is_internal_and_leads_to_the_scheduler(kubectl):
    [service] = objects(kubectl, "services")
    assert (service["metadata"]["name"], service["spec"]["type"]) == (
        "hylord-scheduler",
        "ClusterIP",
    )
    selector = service["spec"]["selector"].items()
    [pod] = [pod for pod in pods(kubectl) if selector <= pod["metadata"]["labels"].items()]
    [offered], [port] = pod["spec"]["containers"][0]["ports"], service["spec"]["ports"]
    assert (port["targetPort"], port["port"]) == (offered["name"], offered["containerPort"])


def test_the_pods_commands_and_settings_do_the_job(kubectl, on_disk, tmp_path):
    [settings] = [
        found["data"] for found in objects(kubectl, "configmaps") if "PROJECT" in found["data"]
    ]
    containers = []
    for pod in pods(kubectl):
        [container] = pod["spec"]["containers"]
        assert {"configMapRef": {"name": "hylord"}} in container["envFrom"]
        assert "/run/tls" in [mount["mountPath"] for mount in container["volumeMounts"]]
        command = [word.replace("$(PROJECT)", on_disk.root) for word in container["args"]]
        own = {entry["name"]: entry["value"] for entry in container.get("env", [])}
        containers.append((command, settings | own))
    on_disk.deliver(a=0, b=1)
    run_as_processes(containers, tmp_path, "hylord-scheduler", "/run/tls")
    on_disk.assert_complete()
