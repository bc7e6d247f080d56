"""deploy/compose.yaml as Compose reads it, and the Dockerfile's files. No container runs."""

import json
import shutil
import sys
import zipfile

from tests.services.containers import run_as_processes
from tests.services.processes import DEPLOY, REPOSITORY, environment, finish, require_services


def test_the_services_publish_no_port_and_their_commands_do_the_job(on_disk, tmp_path):
    require_services("docker-compose")
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "--profile=job", "config"]
    printed = finish([*command, "--format=json"], environment(PROJECT=on_disk.root))
    containers = []
    for service in json.loads(printed.stdout)["services"].values():
        assert not {"ports", "network_mode"} & service.keys()
        settings = {name: text for name, text in service["environment"].items() if text}
        containers += [(service["command"], settings)] * service.get("deploy", {}).get(
            "replicas", 1
        )
    on_disk.deliver(a=0, b=1)
    run_as_processes(containers, tmp_path, "scheduler", "/run/secrets")
    on_disk.assert_complete()


def test_the_files_that_the_image_copies_build_the_whole_package(tmp_path):
    admitted = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        for name in line.split()[1:-1] if line.startswith("COPY") else ():
            assert f"!{name}" in admitted
            source = REPOSITORY / name
            (shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / source.name)
    finish([sys.executable, "-m", "build", "--wheel"], cwd=tmp_path)
    [wheel] = tmp_path.glob("dist/*.whl")
    sources = [
        path for path in tmp_path.glob("hylord_dist/**/*.*") if path.parent.name != "__pycache__"
    ]
    packed = set(zipfile.ZipFile(wheel).namelist())
    assert {str(path.relative_to(tmp_path)) for path in sources} <= packed
