"""A host of our own, for daemons that insist on fixed ports, fixed paths or every interface.

It is a set of Linux namespaces whose only network is a loopback. All that runs in it ends with it.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.services.processes import environment, finish, require_services, running, wait_until

# glibc counts IPv4 as configured only when there is an address other than 127.0.0.1.
BOOT = """
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount --bind hosts /etc/hosts
mount -t tmpfs tmpfs /run
touch booted
sleep infinity & wait
"""


@dataclass
class PrivateHost:
    pid: int
    folder: Path

    def inside(self, command):
        namespaces = f"--pid=/proc/{self.pid}/ns/pid_for_children", "--mount", "--net", "--uts"
        return ["nsenter", f"--target={self.pid}", *namespaces, f"--wd={self.folder}", *command]

    def finish(self, command, env=None, **options):
        return finish(self.inside(command), env, **options)

    def running(self, command, name, env=None):
        return running(self.inside(command), self.folder / f"{name}.log", env)

    def path(self, inner):
        """Where this process finds one of the host's files."""
        return Path(f"/proc/{self.pid}/root{inner}")


@contextmanager
def private_host(folder, names=()):
    require_services("unshare", "nsenter", "ip")
    (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(names)}\n")
    namespaces = "--net", "--uts", "--pid", "--mount-proc", "--kill-child"
    log = folder / "boot.log"
    with running(["unshare", *namespaces, "sh", "-ec", BOOT], log, environment()) as init:
        wait_until(lambda: (folder / "booted").exists() or init.poll() is not None, "the host")
        assert init.poll() is None, f"namespaces need root: {log.read_text()}"
        yield PrivateHost(init.pid, folder)
