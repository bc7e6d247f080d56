import pytest

from tests.services.processes import require_services
from tests.services.s3_server import S3Server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    require_services("minio")
    with S3Server(tmp_path_factory.mktemp("minio")) as server:
        server.start()
        yield server
