"""Which GPUs a sweep takes, against a stand-in for nvidia-smi and for the workers."""

import os

import pytest
from samples import plan

from duibi.errors import UserError
from duibi.runs.environment import Software
from duibi.runs.execution import gpus, pool
from duibi.runs.execution.child import Event
from duibi.runs.execution.executor import Needs, rehearse
from duibi.runs.execution.progress import Progress
from duibi.runs.execution.runner import Runner
from duibi.runs.record import Result

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")


@pytest.fixture
def server(project, monkeypatch):
    """Four GPUs: 1 has someone's process, and 2 is loaded from another container."""
    script = project / "nvidia-smi"
    script.write_text('#!/bin/sh\ncase "$1" in *apps*) cat apps;; *) cat cards;; esac\n', "utf-8")
    script.chmod(0o755)
    cards = "0, GPU-a0, 3, 900\n1, GPU-b1, 0, 500\n2, GPU-c2, 97, 30000\n3, GPU-d3, [N/A], 0\n"
    (project / "cards").write_text(cards, "utf-8")
    apps = f"GPU-b1, 1, 480\nGPU-a0, 2, [N/A]\nGPU-d3, {os.getpid()}, 400\n"
    (project / "apps").write_text(apps, "utf-8")
    monkeypatch.setenv("PATH", f"{project}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return project


@pytest.fixture
def run_on(monkeypatch, small):
    """Runs jobs through the real pool, and gives the CUDA_VISIBLE_DEVICES of each one's worker."""

    class Worker:
        def __init__(self, events, device, environment):
            self.events, self.sees = events, environment["CUDA_VISIBLE_DEVICES"]
            assert device == ("cuda" if self.sees else "cpu")

        def call(self, function, job):
            answer = Result.of(job, "failed", self.sees, "diverged")
            if function is rehearse:
                answer = Needs(gpu=job.expense > 0, disk_bytes=0)
            self.events.put(Event(self, "returned", answer))

        def kill(self):
            pass

    monkeypatch.setattr(pool, "Child", Worker)

    def run(seeds, *runtime):
        jobs = [plan(*small["lstm"], f"seed={seed}", *runtime) for seed in range(seeds)]
        jobs.append(plan(*small["tfidf_lr"]))
        runner = Runner(Software(), Progress())
        workers = pool.Pool(runner, jobs[0].settings.runtime, gpus.visible_gpus())
        for job in jobs:
            workers.add(job)
        seen = dict(workers.next() for _ in jobs)
        return [seen[job].run_id for job in jobs]

    return run


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("3,1", [(0, "GPU-d3", False), (1, "GPU-b1", True)]),
        ("GPU-c,9,0", [(0, "GPU-c2", True)]),
        ("MIG-x", [(0, "MIG-x", False)]),
        ("", []),
        ("-1", []),
    ],
)
def test_cuda_visible_devices_is_honoured(server, monkeypatch, visible, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpus.visible_gpus() == expected


def test_free_gpus_are_used_and_named_and_tfidf_holds_none(server, run_on, caplog):
    with caplog.at_level("INFO", "duibi"):
        assert run_on(4) == ["GPU-a0", "GPU-d3", "GPU-a0", "GPU-d3", ""]
    assert "Using GPU 0, 3; others are computing on 1, 2" in caplog.text


def test_runs_spread_over_gpus_before_they_share_one(server, run_on):
    assert run_on(3, "runtime.runs_per_device=2") == ["GPU-a0", "GPU-d3", "GPU-a0", ""]


def test_named_gpus_are_used_whoever_is_on_them(server, run_on):
    assert run_on(2, "runtime.devices=[1,2]") == ["GPU-b1", "GPU-c2", ""]
    assert run_on(1, "runtime.processes=2") == ["GPU-a0,GPU-d3", ""]
    with pytest.raises(UserError, match="names GPU 4, and 4 are visible"):
        run_on(1, "runtime.devices=[4]")
    with pytest.raises(UserError, match="needs as many GPUs"):
        run_on(1, "runtime.processes=5")


def test_with_no_free_gpu_it_says_so_and_waits(server, run_on, monkeypatch, caplog):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setattr(pool, "_LOOK_SECONDS", 0)

    def leave(record):
        (server / "apps").write_text("", "utf-8")
        return True

    monkeypatch.setattr(pool.log, "filters", [leave])
    assert run_on(1) == ["GPU-b1", ""]
    assert "Waiting for a free GPU: others are computing on 0" in caplog.text
