"""Hosts of a test's own: each has its own network, mounts, name and processes, and no way out."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

SPACES = ["--net", "--mount", "--uts"]


class Host:
    def __init__(self, pid):
        self.pid = pid

    @property
    def enter(self):
        """Goes before a command, to run it on this host in the current folder."""
        processes = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        return ["nsenter", f"--target={self.pid}", *SPACES, processes, f"--wdns={Path.cwd()}"]

    def run(self, *words, **keywords):
        done = subprocess.run(
            [*self.enter, *map(str, words)], capture_output=True, text=True, timeout=120, **keywords
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def add_network(self):
        """A link that leads nowhere. Open MPI and SLURM refuse a host with only loopback."""
        self.run("ip", "link", "add", "near", "up", "type", "veth", "peer", "name", "far")
        self.run("ip", "link", "set", "far", "up")
        self.run("ip", "address", "add", "10.0.0.1/24", "dev", "near")


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{', '.join(missing)} must be installed, as .ci/run does")


@contextmanager
def new_host():
    """Its first process waits for its input to end, and takes all the others with it."""
    need("unshare", "nsenter", "ip")
    unshare = ["unshare", *SPACES, "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("making namespaces needs root")
    script = "hostname localhost && ip link set lo up && echo ready && cat; exit"
    with subprocess.Popen(
        [*unshare, "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as first:
        assert first.stdout.readline() == "ready\n"
        yield Host(first.pid)
