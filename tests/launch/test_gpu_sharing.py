"""Which GPUs a sweep takes, against a stand-in for nvidia-smi and for the workers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import pytest
from samples import plan

from duibi.config.software import Software
from duibi.errors import UserError
from duibi.launch import gpus, pool
from duibi.launch.needs import Needs
from duibi.launch.process import Event
from duibi.launch.progress import Progress
from duibi.launch.worker import Worker
from duibi.schema.record import Result

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in is a shell script")


def card(uuid, load=0, used=0, name="A100", capability="8.0", mode="Default"):
    return f"GPU-{uuid}, {name}, {capability}, {mode}, {load}, {used}, 40960\n"


def write_cards(*cards):
    Path("cards").write_text("".join(cards), "utf-8")


@pytest.fixture
def server(project, monkeypatch):
    """Four GPUs: someone's process is at work on 1, and 2 is loaded from another container."""
    script = project / "nvidia-smi"
    script.write_text('#!/bin/sh\ncase "$1" in *apps*) cat apps;; *) cat cards;; esac\n', "utf-8")
    script.chmod(0o755)
    write_cards(card("a0", 3, 900), card("b1", 35, 500), card("c2", 97, 9000), card("d3", "[N/A]"))
    apps = f"GPU-b1, 1, 480\nGPU-a0, 2, [N/A]\nGPU-d3, {os.getpid()}, 400\n"
    (project / "apps").write_text(apps, "utf-8")
    monkeypatch.setenv("PATH", f"{project}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return project


@pytest.fixture
def run_on(monkeypatch, small):
    """Runs jobs through the real pool, and gives the CUDA_VISIBLE_DEVICES of each one's worker."""

    class FakeProcess:
        def __init__(self, events, device, environment):
            self.events, self.sees = events, environment["CUDA_VISIBLE_DEVICES"]
            assert device == ("cuda" if self.sees else "cpu")

        def call(self, method, job):
            answer = Result.of(job, "failed", self.sees, "diverged")
            if method == "session.check":
                answer = Needs(job.expense > 0, disk_bytes=0, architectures=["sm_75", "sm_80"])
            self.events.put(Event(self, "returned", answer))

        def kill(self):
            pass

    monkeypatch.setattr(pool, "WorkerProcess", FakeProcess)

    def run(seeds, *runtime):
        jobs = [plan(*small["lstm"], f"seed={seed}", *runtime) for seed in range(seeds)]
        jobs.append(plan(*small["tfidf_lr"]))
        worker = Worker(Software(), Progress())
        workers = pool.ProcessPool(worker, jobs[0].settings.runtime, gpus.visible_gpus())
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
    assert [gpu[:3] for gpu in gpus.visible_gpus()] == expected


@pytest.mark.parametrize(
    ("state", "is_busy"),
    [
        ({"used": 480}, False),
        ({"used": 9000}, False),
        ({"used": 30000}, True),
        ({"used": 480, "load": 15}, True),
        ({"used": 480, "mode": "Exclusive_Process"}, True),
    ],
)
def test_a_small_idle_process_leaves_its_gpu_free(server, state, is_busy):
    write_cards(card("b1", **state))
    assert [gpu.busy for gpu in gpus.visible_gpus()] == [is_busy]


def test_in_a_container_a_launch_does_not_wait_for_its_own_memory(server, monkeypatch):
    write_cards(card("b1", used=30000))  # its process is listed under the host's pid
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 1,
        get_device_properties=lambda _: SimpleNamespace(uuid="b1"),
        memory_reserved=lambda _: 29500 * 2**20,
    )
    monkeypatch.setitem(sys.modules, "torch.cuda", cuda)
    assert [gpu.busy for gpu in gpus.visible_gpus()] == [False]


DRIVER = """
#include <stdlib.h>
#include <string.h>
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = getenv("CUDA_VISIBLE_DEVICES") ? 1 : 2; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, device ? 0x11 : 0x22, 16); return 0; }
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="builds a driver")
def test_unlike_cards_are_numbered_as_cuda_numbers_them(server, monkeypatch):
    build = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", "libcuda.so.1"]
    subprocess.run(build, input=DRIVER.encode(), check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(server), prepend=os.pathsep)
    monkeypatch.setattr(gpus, "_cuda_order", gpus._cuda_order.__wrapped__)
    slow, fast = (str(UUID(digit * 32)) for digit in "12")
    write_cards(card(slow, name="T4"), card(fast))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert [gpu.uuid for gpu in gpus.visible_gpus()] == [f"GPU-{fast}"]


def test_a_gpu_that_torch_has_no_kernels_for_is_left_out_or_refused(server, run_on, caplog):
    write_cards(card("a0", name="V100", capability="7.0"), card("d3", name="V100"))
    assert run_on(2) == ["GPU-d3", "GPU-d3", ""]
    assert "GPU 0 is left out" in caplog.text
    with pytest.raises(UserError, match="no kernels for the V100"):
        run_on(1, "runtime.devices=[0,1]")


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
