"""MinIO on loopback, with made-up keys."""

import uuid
from contextlib import ExitStack
from urllib.request import ProxyHandler, build_opener

from tests.services.processes import environment, free_port, running, wait_until

ACCESS_KEY = "made-up-access-key"
SECRET_KEY = "made-up-secret-key-7f3a9c"


class S3Server(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.settings = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        self.storage_options = {
            "endpoint_url": f"http://{self.address}",
            "key": ACCESS_KEY,
            "secret": SECRET_KEY,
            "client_kwargs": {"region_name": "us-east-1"},
            "use_listings_cache": False,
        }

    def start(self):
        settings = environment(
            MINIO_ROOT_USER=ACCESS_KEY,
            MINIO_ROOT_PASSWORD=SECRET_KEY,
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
            MINIO_CALLHOME_ENABLE="off",
        )
        command = ["minio", "server", "--address", self.address, "--certs-dir", "certs", "data"]
        self.process = self.enter_context(running(command, self.folder / "minio.log", settings))
        wait_until(self._ready, "MinIO")

    def _ready(self):
        assert self.process.poll() is None, (self.folder / "minio.log").read_text()
        try:
            url = f"http://{self.address}/minio/health/cluster"
            with build_opener(ProxyHandler({})).open(url, timeout=10):
                return True
        except OSError:
            return False

    def filesystem(self):
        import s3fs

        return s3fs.S3FileSystem(**self.storage_options)

    def new_bucket(self):
        name = f"study-{uuid.uuid4().hex[:12]}"
        self.filesystem().mkdir(name)
        return f"s3://{name}"
