"""Attaching, the light level, the Python module and other profilers, on a real GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from running_jobs import Job

pytestmark = [pytest.mark.gpu, pytest.mark.modules("torch", "jax", "cupy")]

PROGRAM = [sys.executable, Path(__file__).with_name("running_programs.py")]
CAUSES = {"pytorch": "launch", "graphs_and_threads": None, "jax": "gpu", "cupy": "gpu"}


@pytest.mark.parametrize(("name", "cause"), CAUSES.items())
def test_a_running_job_is_judged(gpuwhy, name, cause):
    with Job(gpuwhy, [*PROGRAM, name]) as job:
        report = job.attach("--duration", "2s")
        print(name, report["verdict"], report["steps"], report["gpu_time"]["with_line"])
        assert report["verdict"]["cause"] == cause or not cause
        assert report["steps"]["untraced_ms"] or not cause


@pytest.mark.parametrize("name", CAUSES)
def test_a_running_job_survives_many_attaches(gpuwhy, name):
    with Job(gpuwhy, [*PROGRAM, name]) as job:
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
