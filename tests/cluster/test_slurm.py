import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from samples import finish, start, wait_for
from servers import free_port, running

import duibi
from duibi.store.store import Store

SLURM = ["hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=1", "runtime.threads=1"]


def ask(*command):
    return subprocess.run(command, capture_output=True, encoding="utf-8").stdout.strip()


@pytest.fixture(scope="module")
def slurm():
    """One node with two cores, where the partition `urgent` pre-empts `normal`."""
    with ExitStack() as exits, pytest.MonkeyPatch.context() as patch:
        home = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        (key := home / "munge.key").write_bytes(os.urandom(128))
        key.chmod(0o600)
        settings = {
            "ClusterName": "duibi",
            "SlurmctldHost": "localhost(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={home}/munge.socket,cred_expire=10",  # a requeued job waits it out
            "StateSaveLocation": home / "state",
            "SlurmdSpoolDir": home / "spool",
            "SlurmctldPidFile": home / "controller.pid",
            "SlurmdPidFile": home / "node.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "sched_interval=2,batch_sched_delay=0",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "REQUEUE",
            "ReturnToService": 2,
        }
        lines = [f"{name}={value}" for name, value in settings.items()] + [
            "NodeName=localhost NodeAddr=127.0.0.1 CPUs=2",
            "PartitionName=normal Nodes=localhost Default=YES PriorityTier=1",
            "PartitionName=urgent Nodes=localhost PriorityTier=2",
        ]
        (home / "slurm.conf").write_text("\n".join(lines) + "\n", encoding="utf-8")
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        places = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = ["munged", "--foreground", *(f"--{k}={home}/munge.{v}" for k, v in places.items())]
        for command, ready in [
            (munge, (home / "munge.socket").exists),
            (["slurmctld", "-D"], lambda: "UP" in ask("scontrol", "ping")),
            (["slurmd", "-D", "-N", "localhost"], lambda: ask("sinfo", "-ho", "%t") == "idle"),
        ]:
            exits.enter_context(running(command, home / f"{command[0]}.log", ready))
        yield
        ask("scancel", "--me")
        wait_for(lambda: not ask("squeue", "-h"))


def test_slurm_runs_a_study_with_a_users_model(slurm, own_project):
    sweep = ["sweep", "study.yaml", "--json", "data.train=reviews.csv", "seed=0,1", *SLURM]
    sweep.append("data.folds=null")
    *runs, comparison = finish(start(*sweep))
    assert [run["status"] for run in runs] == ["trained"] * 4
    assert sorted(len(group["hashes"]) for group in comparison["models"]) == [1, 2]
    assert len(list(own_project.glob("multirun/**/*_result.pkl"))) == 4
    assert duibi.reproduce(runs[-1]["hash"], trust=True).match
    assert {run["status"] for run in finish(start(*sweep))[:-1]} == {"reused"}
    assert len(list(own_project.glob("multirun/**/*_result.pkl"))) == 4


def test_a_pre_empted_run_is_requeued_and_goes_on_to_the_same_weights(slurm, project, small):
    long = [*small["lstm"], "epochs=150", "runtime.checkpoint_seconds=0.5"]
    sweep = start("train", "-m", "--json", *long, *SLURM)
    wait_for(lambda: list(project.glob("mlruns/unfinished/*/checkpoint.pt")))
    ask("sbatch", "--partition=urgent", "--cpus-per-task=2", "--wrap=true")

    [run] = finish(sweep)
    assert [each.info.status for each in Store.open().runs("")] == ["FINISHED", "KILLED"]
    logs = "".join(log.read_text("utf-8") for log in project.glob("multirun/**/*_log.*"))
    assert "from its checkpoint" in logs
    assert duibi.reproduce(run["hash"]).match
