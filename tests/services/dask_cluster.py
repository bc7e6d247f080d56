"""`dask scheduler` and `dask worker` as separate processes on loopback."""

import itertools
from contextlib import ExitStack, contextmanager

from distributed import Client, get_task_stream
from distributed.security import Security

from tests.services.processes import PATIENCE, environment, finish, free_port, running

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class DaskCluster(ExitStack):
    """`env` is what a command needs in order to use the cluster at `address`."""

    def __init__(self, folder, tls=False, **settings):
        super().__init__()
        self.folder = folder
        self.protocol = "tls" if tls else "tcp"
        self.port = free_port()
        self.address = f"{self.protocol}://127.0.0.1:{self.port}"
        self.env = environment(**settings, DASK_SCHEDULER_ADDRESS=self.address)
        self.security = self._secure() if tls else None
        self.workers = {}
        self._numbers = itertools.count()

    def _secure(self):
        from deploy.slurm import tls_environment

        keys = self.folder / "tls"
        finish(["make-certificates", keys])
        self.env |= tls_environment(keys)
        return Security(
            require_encryption=True,
            tls_ca_file=str(keys / "ca.crt"),
            tls_client_cert=str(keys / "tls.crt"),
            tls_client_key=str(keys / "tls.key"),
        )

    def start(self, workers):
        command = ["dask", "scheduler", "--protocol", self.protocol, "--port", self.port, *LOOPBACK]
        log = self.folder / "scheduler.log"
        self.scheduler = self.enter_context(running(command, log, self.env))
        for _ in range(workers):
            self.add_worker()
        self.client = self.enter_context(
            Client(self.address, security=self.security, set_as_default=False, timeout=PATIENCE)
        )
        if workers:
            self.client.wait_for_workers(workers, timeout=PATIENCE)
        return self

    def add_worker(self):
        name = f"worker-{next(self._numbers)}"
        options = ["--name", name, "--nthreads", 1, "--no-nanny", "--local-directory", self.folder]
        command = ["dask", "worker", self.address, *options, *LOOPBACK]
        log = self.folder / f"{name}.log"
        self.workers[name] = self.enter_context(running(command, log, self.env))

    @contextmanager
    def recording(self):
        """Gives a list that ends up with the function and the worker of each task."""
        tasks = []
        with get_task_stream(self.client) as stream:
            yield tasks
        tasks += [(task["key"].partition("-")[0], task["worker"]) for task in stream.data]

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*.log"))
