"""A job whose ranks talk over a network has the bits of a job on one host."""

import json
from pathlib import Path

import pytest
from namespaces import new_host
from support import OPEN_MPI, QUICK, assert_same_bits, run, wait_until

import prl

HERE, THERE = "10.0.0.1", "10.0.0.2"
# Takes the place of ssh: the first argument is the host, and the rest a command line.
REMOTE_SHELL = """#!/bin/sh
shift
exec ip netns exec there unshare --uts sh -c "hostname there; $*"
"""


@pytest.mark.mpi
def test_two_hosts():
    keys = f"{QUICK} --merge native,damped,select-best --baselines equal-time"
    shell = Path("remote-shell").resolve()
    shell.write_text(REMOTE_SHELL)
    shell.chmod(0o755)
    flags = ["-launcher", "rsh", "-launcher-exec", shell, "-localhost", HERE, "-hosts"]
    if OPEN_MPI:
        flags = ["--mca", "plm_rsh_agent", shell, "--mca", "btl", "tcp,self", "--host"]
    flags.append(f"{HERE}:2,{THERE}:2")
    with new_host() as host:
        for line in [
            "mount -t tmpfs tmpfs /run",
            "mount -t sysfs sysfs /sys",  # where MPICH looks for links
            "ip netns add there",
            "ip link add east type veth peer name west netns there",
            f"ip address add {HERE}/24 dev east",
            "ip link set east up",
            f"ip -n there address add {THERE}/24 dev west",
            "ip -n there link set west up",
            "ip -n there link set lo up",
        ]:
            host.run(*line.split())
        links = "ip -brief link show east; ip -n there -brief link show west"
        wait_until(lambda: host.run("sh", "-c", links).split().count("UP") == 2)
        run(f"{keys} --out r.h5", 4, flags=flags, within=host.enter, UCX_TLS="tcp,self")
        (link,) = json.loads(host.run("ip", "-json", "-stats", "link", "show", "east"))
    run(f"{keys} --out alone.h5")
    assert_same_bits("r.h5", "alone.h5")
    # At the least, a table for each repetition and round of `native` crossed the link.
    native = prl.load_results("r.h5")["native"]
    assert link["stats64"]["rx"]["bytes"] > native.weights.nbytes * native.episode[-1]
