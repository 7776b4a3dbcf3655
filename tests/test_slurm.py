"""The scripts in jobs/, under a real SLURM of one node that the tests start for themselves."""

import os
import shlex
import sys
from pathlib import Path

import h5py
import pytest
from namespaces import need, new_host
from support import (
    MPIRUN,
    QUICK,
    ROOT,
    assert_same_bits,
    environment,
    run,
    steps_learned,
    wait_until,
)

pytestmark = pytest.mark.mpi

JOBS = ROOT / "jobs"
CPUS = 21
STUDY = f"{QUICK} --merge native,damped --baselines equal-time"
# SLURM is told of more CPUs than there are. Jobs in `urgent` preempt the others with no grace.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool
SlurmctldLogFile={logs}/controller.log
SlurmdLogFile={logs}/node.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=1
MailProg=/bin/true
NodeName=localhost NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=64000
PartitionName=usual Nodes=localhost PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
"""


class Slurm:
    def __init__(self, host, folder):
        self.host, self.folder = host, folder
        (folder / "slurm.conf").write_text(CONFIGURATION.format(logs=folder, cpus=CPUS))
        # Stands for a user's environment, with the MPI under test as its mpirun.
        (folder / "bin").mkdir()
        for name, words in [("mpirun", MPIRUN), ("python", [sys.executable])]:
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        host.add_network()
        host.run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
        host.run("mungekey", "--keyfile=/run/munge.key")
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "log-file": "log"}
        files |= {"seed-file": "seed"}
        host.run("munged", *(f"--{flag}=/run/munge.{kind}" for flag, kind in files.items()))
        self("slurmctld")
        self("slurmd", "-N", "localhost")
        wait_until(lambda: self("sinfo", "-h", "-p", "usual", "-o", "%t") == "idle")

    def __call__(self, *words, faults=""):
        ours = {"SLURM_CONF": str(self.folder / "slurm.conf"), "VIRTUAL_ENV": str(self.folder)}
        return self.host.run(*words, env=environment(faults, **ours))

    def submit(self, flags, script, arguments, faults=""):
        words = [*shlex.split(flags), JOBS / script, *shlex.split(arguments)]
        return self("sbatch", "--parsable", "-A", "lab", "-p", "usual", *words, faults=faults)

    def states(self, job):
        return set(self("squeue", "-h", "-t", "all", "-j", job, "-o", "%T").split())

    def await_state(self, job, wanted):
        def settled():
            states = self.states(job)
            assert not states & {"FAILED", "TIMEOUT"}, [log.read_text() for log in logs()]
            return states == {wanted}

        wait_until(settled, 180)

    def finish_requeued(self, job):
        self.await_state(job, "PENDING")
        Path("release").touch()
        self("scontrol", "update", f"JobId={job}", "StartTime=now")  # or it would wait 2 minutes
        self.await_state(job, "COMPLETED")


def logs():
    return list(Path().glob("slurm-*.out"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need("slurmctld", "slurmd", "sbatch", "munged")
    with new_host() as host:
        yield Slurm(host, tmp_path_factory.mktemp("slurm"))


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster("scancel", f"--user={os.getuid()}")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    file = tmp_path_factory.mktemp("unbroken") / "study.h5"
    run(f"{STUDY} --out {file}")
    return file


def test_21_ranks(slurm):
    keys = f"{QUICK} --learners 20 --merge native --episodes 2 --baselines none"
    job = slurm.submit("", "21-ranks.sbatch", keys)
    run(f"{keys} --out alone.h5")
    slurm.await_state(job, "COMPLETED")
    assert_same_bits("prl-21-ranks.h5", "alone.h5")
    with h5py.File("prl-21-ranks.h5") as file:
        assert (file.attrs["ranks"], file.attrs["slurm_job"]) == (21, job)


def test_many_nodes_with_names_that_a_shell_would_act_on(slurm):
    study = Path("a $(touch spoiled) *.toml")
    study.write_text((JOBS / "alpha-lambda.toml").read_text())
    keys = f"'{study}' {QUICK} --alpha 0.05 --lambda '0, 0.9'"
    job = slurm.submit("--ntasks 3 --job-name 'b; `touch spoiled`'", "many-nodes.sbatch", keys)
    run(f"{keys} --out alone.h5")
    slurm.await_state(job, "COMPLETED")
    assert_same_bits("b; `touch spoiled`.h5", "alone.h5")
    assert not Path("spoiled").exists()


def test_an_array_of_shards(slurm, unbroken):
    slurm.await_state(slurm.submit("--array 0-1 --ntasks 2", "shards.sbatch", STUDY), "COMPLETED")
    joined = run("prl-shards-0.h5 prl-shards-1.h5 --csv", module="prl.report")
    assert joined.stdout == run([unbroken, "--csv"], module="prl.report").stdout
    assert joined.stderr == ""


def test_a_preemption_with_no_warning(slurm, unbroken):
    job = slurm.submit("--ntasks 3", "requeue.sbatch", f"{STUDY} --checkpoint-every 0", "hold deaf")
    # Each of the two teams saves its first evaluation, and then a checkpoint.
    wait_until(lambda: len(list(Path().glob("prl-requeue.h5.parts/*.npz"))) > 2)
    slurm("sbatch", "--wait", "-p", "urgent", f"--ntasks={CPUS}", "-o", "/dev/null", "--wrap=true")
    slurm.finish_requeued(job)
    (log,) = logs()
    assert "DUE TO PREEMPTION" in log.read_text()
    assert "Not finished" not in log.read_text()
    assert_same_bits("prl-requeue.h5", unbroken)
    assert steps_learned("prl-requeue.h5") < steps_learned(unbroken)


def test_a_requeue_at_the_time_limit(slurm, unbroken):
    job = slurm.submit("--ntasks 3", "requeue.sbatch", STUDY, "hold")
    wait_until(lambda: Path("holding").exists())
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=3")  # now the warning is due
    slurm.finish_requeued(job)
    (log,) = logs()
    assert "stopped by SIGUSR1" in log.read_text()
    assert_same_bits("prl-requeue.h5", unbroken)
    assert steps_learned("prl-requeue.h5") < steps_learned(unbroken)
