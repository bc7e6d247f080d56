import itertools

import pytest

from hylord_dist.kernels.sites import SITES_PER_CHUNK
from tests.services.processes import require_services
from tests.services.project import Project, Specimens
from tests.services.s3_server import S3Server


@pytest.fixture(autouse=True, scope="package")
def services():
    require_services()


@pytest.fixture(scope="package")
def s3(services, tmp_path_factory):
    require_services("minio")
    with S3Server(tmp_path_factory.mktemp("minio")) as server:
        server.start()
        yield server


@pytest.fixture(scope="package")
def specimens(services, tmp_path_factory):
    """Each fills more than one chunk, so that a sample can be stored in part."""
    return Specimens(tmp_path_factory.mktemp("specimens"), SITES_PER_CHUNK + 5000, count=4)


@pytest.fixture
def on_disk(specimens, tmp_path):
    return Project(specimens, tmp_path / "study")


@pytest.fixture
def on_s3(specimens, s3):
    return Project(specimens, s3.new_bucket(), s3)


@pytest.fixture(params=["disk", "s3"])
def new_project(request, specimens, tmp_path):
    if request.param == "disk":
        numbers = itertools.count()
        return lambda: Project(specimens, tmp_path / f"study-{next(numbers)}")
    s3 = request.getfixturevalue("s3")
    return lambda: Project(specimens, s3.new_bucket(), s3)


@pytest.fixture
def project(new_project):
    return new_project()
