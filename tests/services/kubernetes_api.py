"""etcd, the Kubernetes API server and the Dask operator on one private host. No pod runs."""

import importlib.util
import json
import secrets
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.services.private_host import private_host
from tests.services.processes import environment, require_services, wait_until

ETCD = "etcd --data-dir=/run/etcd"
API_SERVER = """kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=/run/kubernetes
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
    --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=127.1.0.0/24
    --service-account-issuer=https://localhost --service-account-key-file=accounts.key
    --service-account-signing-key-file=accounts.key --disable-admission-plugins=ServiceAccount"""
OPERATOR = "kopf run --standalone --all-namespaces -m dask_kubernetes.operator.controller"


def client_configuration(token):
    server = "https://127.0.0.1:6443"
    cluster = {"server": server, "certificate-authority": "/run/kubernetes/apiserver.crt"}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }


@contextmanager
def kubernetes_api(folder):
    """Yields a function that runs kubectl."""
    require_services("etcd", "kube-apiserver", "kubectl", "openssl")
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").write_text(json.dumps(client_configuration(token)))
    env = environment(KUBECONFIG=str(folder / "kubeconfig"), HOME=str(folder))
    package = Path(importlib.util.find_spec("dask_kubernetes").origin).parent
    definitions = package / "operator/deployment/helm/dask-kubernetes-operator/crds"

    with private_host(folder) as host, ExitStack() as daemons:

        def kubectl(*arguments, **options):
            return host.finish(["kubectl", *arguments], env, **options)

        host.finish(["openssl", "genrsa", "-out", "accounts.key", "2048"])
        daemons.enter_context(host.running(ETCD.split(), "etcd", env))
        daemons.enter_context(host.running(API_SERVER.split(), "kube-apiserver", env))
        ready = "get", "--raw=/readyz"
        wait_until(lambda: kubectl(*ready, status=None).stdout == "ok", "the API server", 1)
        kubectl("create", "-f", definitions)
        kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
        daemons.enter_context(host.running(OPERATOR.split(), "operator", env))
        yield kubectl
