"""Attaching, the light level, the Python module and other profilers, on a real GPU."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running_jobs import Job

pytestmark = [pytest.mark.gpu, pytest.mark.modules("torch", "jax", "cupy")]

PROGRAM = [sys.executable, Path(__file__).with_name("running_programs.py")]
CAUSES = {
    "pytorch": "launch",
    "graphs_and_threads": None,
    "jax": "gpu",
    "cupy": "gpu",
    "cuda": "gpu",
}


def command_for(gpuwhy, name):
    if name != "cuda":
        return [*PROGRAM, name]
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    source = Path(__file__).with_name("running_job.cu")
    subprocess.run(
        ["nvcc", "-O2", "-arch=native", source, "-o", "job"], cwd=gpuwhy.folder, check=True
    )
    return [gpuwhy.folder / "job"]


@pytest.mark.parametrize(("name", "cause"), CAUSES.items())
def test_a_running_job_is_judged_as_from_its_start(gpuwhy, name, cause):
    command = command_for(gpuwhy, name)
    with Job(gpuwhy, command) as job:
        report = job.attach("--duration", "2s")
        print(name, report["verdict"], report["steps"], report["gpu_time"]["with_line"])
        assert report["verdict"]["cause"] == cause or not cause
        assert report["steps"]["untraced_ms"] or not cause
    (gpuwhy.folder / "stop").unlink()
    with gpuwhy.start("profile", "-o", "whole.gpuwhy", *command) as whole:
        assert whole.stdout.readline() == "ready\n"
        time.sleep(2)
        (gpuwhy.folder / "stop").touch()
        whole.communicate()
    assert gpuwhy.report("whole.gpuwhy")["verdict"]["cause"] == report["verdict"]["cause"]


@pytest.mark.parametrize("name", ["pytorch", "cupy"])
def test_a_suspended_job_keeps_its_verdict(gpuwhy, name):
    command = "profile", "--full", "-o", "run.gpuwhy", *PROGRAM, name
    with gpuwhy.start(*command, start_new_session=True) as job:
        assert job.stdout.readline() == "ready\n"
        time.sleep(0.5)
        os.killpg(job.pid, signal.SIGSTOP)
        time.sleep(6)
        os.killpg(job.pid, signal.SIGCONT)
        time.sleep(0.5)
        (gpuwhy.folder / "stop").touch()
        print(*job.communicate())
    report = gpuwhy.report("run.gpuwhy")
    assert report["verdict"]["cause"] == CAUSES[name]
    times = {phase["name"]: phase["total_ms"] for phase in report["phases"]}
    assert times["suspended"] == pytest.approx(6000, abs=500)


def test_all_ranks_are_attached_to(gpuwhy):
    launcher = ["-m", "torch.distributed.run", "--master-addr", "127.0.0.1", "--nproc-per-node=2"]
    command = [sys.executable, *launcher, *PROGRAM[1:], "ranks"]
    quiet = {"OMP_NUM_THREADS": "1", "GLOO_LOG_LEVEL": "ERROR"}
    with Job(gpuwhy, command, ready_lines=2, env=quiet) as job:
        slow = job.attach("--delay", "1s", "--duration", "2s")["ranks"]["straggler"]
    assert (slow["rank"], slow["cause"], slow["location"]["function"]) == (1, "input", "load_batch")


def test_a_new_phase_opens_a_window(gpuwhy):
    report = gpuwhy.profile(*PROGRAM, "late_phase")
    assert report["uncaptured_ms"] > 0
    assert {"launch", "gpu"} <= {phase["verdict"]["cause"] for phase in report["phases"]}


@pytest.mark.parametrize("name", CAUSES)
def test_a_running_job_survives_many_attaches(gpuwhy, name):
    with Job(gpuwhy, command_for(gpuwhy, name)) as job:
        for _ in range(int(os.environ.get("GPUWHY_STRESS_RUNS", "50"))):
            report = job.attach("--delay", "400ms", "--duration", "400ms")
            assert report["devices"][0]["operations"] > 0
        killed = job.start_attaching("--delay", "0", "--duration", "1h")
        killed.kill()
        killed.communicate()


@pytest.mark.parametrize(("name", "cause"), [("pytorch", "host"), ("cupy", "gpu")])
def test_from_outside(gpuwhy, name, cause):
    with Job(gpuwhy, [*PROGRAM, name], standby=False) as job:
        assert job.attach("--duration", "3s")["verdict"]["cause"] == cause


@pytest.mark.parametrize(
    ("case", "cause"),
    [("jpeg_loader", "input"), ("tiny_kernels", "launch"), ("fp32_matmul", "gpu")],
)
def test_the_light_level(gpuwhy, case, cause):
    program = [sys.executable, gpuwhy.root / "benchmarks/cases/cases.py", case]
    assert gpuwhy("profile", "--light", "-o", "run.gpuwhy", *program).returncode == 0
    report = gpuwhy.report("run.gpuwhy")
    print(case, report["verdict"], report["steps"])
    assert (report["verdict"]["cause"], bool(report["steps"])) == (cause, True)


def test_the_light_level_sees_every_librarys_launches(gpuwhy):
    program = [*PROGRAM, "libraries"]
    traced = gpuwhy.profile(*program)
    assert gpuwhy("profile", "--light", "-o", "light.gpuwhy", *program).returncode == 0
    counts = [one["devices"][0]["operations"] for one in (gpuwhy.report("light.gpuwhy"), traced)]
    print(counts)
    assert counts[0] == pytest.approx(counts[1], rel=0.03)


@pytest.mark.parametrize("flags", [["--steps", "50"], ["--range", "process", "--steps", "50"]])
def test_chosen_steps(gpuwhy, flags):
    program = [gpuwhy.build / "examples/pipeline", "gpu", "3000"]
    assert gpuwhy("profile", *flags, "-o", "run.gpuwhy", *program).returncode == 0
    report = gpuwhy.report("run.gpuwhy")
    assert (report["verdict"]["cause"], report["warnings"]) == ("sync", [])
    assert report["steps"]["count_in_run"] >= 48


def test_a_block_of_python(gpuwhy):
    options = gpuwhy.options({"PYTHONPATH": str(gpuwhy.build / "lib/gpuwhy/python")})
    assert subprocess.check_output([*PROGRAM, "block"], **options) == "launch 60200\n" * 2


@pytest.mark.parametrize(("name", "trace"), [("pytorch", "own.json"), ("jax", "own")])
def test_the_programs_own_trace_is_whole(gpuwhy, name, trace):
    command = [*PROGRAM, f"own_{name}_profiler"]
    subprocess.run(command, check=True, **gpuwhy.options())
    alone = gpuwhy.report(trace)["devices"][0]
    report = gpuwhy.profile(*command)
    assert "a profiler of its own" in str(report["warnings"])
    beside = gpuwhy.report(trace)["devices"][0]
    assert beside["operations"] == alone["operations"]
    assert beside["busy_ms"] == pytest.approx(alone["busy_ms"], rel=0.2)
