"""A program that starts a profiler of its own gets its trace."""

import subprocess

import pytest
from machines import eventually
from running_jobs import Job

LOADING = 'import ctypes; own = ctypes.CDLL("libfake_profiler.so.1")'
PROFILING = """
    own.fakeStartProfiler()
    gpu.loop(7, "theirs")
    print("right" if own.fakeStopProfiler() == 7 else "wrong")
"""


@pytest.mark.parametrize("flags", [[], ["--range", "never"], ["--duration", "1h"]])
@pytest.mark.parametrize("loaded", ["before CUDA", "later"])
def test_gpuwhy_makes_way_and_marks_the_gap(fake, flags, loaded):
    order = [LOADING, "gpu.loop(1)"][:: 1 if loaded == "before CUDA" else -1]
    program = f"\n    {'; '.join(order)}; gpu.loop(80){PROFILING}"
    done = fake("profile", "-o", "run.gpuwhy", *flags, *fake.script(program))
    assert done.stdout == "right\n"
    report = fake.report("run.gpuwhy")
    assert report["devices"][0]["operations"] == 81
    assert len(report["warnings"]) == 1
    assert "stopped early: the program started a profiler of its own" in report["warnings"][0]


def test_the_light_level_goes_on_beside_it(fake):
    program = f"\n    {LOADING}; gpu.loop(20){PROFILING}"
    done = fake("profile", "--light", "-o", "run.gpuwhy", *fake.script(program))
    report = fake.report("run.gpuwhy")
    assert done.stdout == "right\n"
    assert (report["devices"][0]["operations"], report["warnings"]) == (27, [])


def test_a_profiler_that_starts_before_any_kernel_is_the_headline(fake):
    verdict = fake.profile(*fake.script(f"\n    {LOADING}; gpu.start(){PROFILING}"))["verdict"]
    assert fake.last.stdout == "right\n"
    assert verdict["cause"] == "unknown"
    assert "a profiler of its own" in verdict["summary"]


def test_a_job_that_was_attached_to_can_still_profile_itself(fake):
    program = f"""
    {LOADING}
    gpu.start()
    print("ready", flush=True)
    while not os.path.exists("stop"):
        gpu.loop(1){PROFILING}"""
    with Job(fake, fake.script(program)) as job:
        assert job.attach("--delay", "0", "--duration", "1s")["verdict"]["cause"] == "host"


def test_a_job_that_is_profiling_itself_is_only_watched(sensed):
    program = f"""
    {LOADING}
    gpu.start()
    own.fakeStartProfiler()
    print("ready", flush=True)
    steps = 0
    while not os.path.exists("stop"):
        gpu.loop(1)
        steps += 1
    print("right" if own.fakeStopProfiler() == steps else "wrong")
    """
    with Job(sensed, sensed.script(program)) as job:
        eventually(
            lambda: "standby" not in subprocess.getoutput(f"cat /proc/{job.pid}/task/*/comm")
        )
        assert job.attach("--duration", "1s")["detail"] == "outside"


@pytest.mark.unsanitized("JAX is too slow under one")
@pytest.mark.parametrize("profiles", [True, False])
def test_jax_gives_notice_before_its_profiler_starts(fake, cpu_frameworks, profiles):
    program = f"""
        from jax.profiler import start_trace, stop_trace
        gpu.loop(20)
        if {profiles}:
            start_trace("logs")
            stop_trace()
        gpu.loop(5)
        print(sorted(name for name in globals() if not name.startswith("_")))
    """
    report = fake.profile(*fake.script(program, cpu_frameworks))
    assert (
        fake.last.stdout == "['gpu', 'os', 'signal', 'start_trace', 'stop_trace', 'sys', 'time']\n"
    )
    assert report["devices"][0]["operations"] == (20 if profiles else 25)
    assert ("a profiler of its own" in str(report["warnings"])) == profiles
    assert bool(list(fake.folder.glob("logs/**/*.xplane.pb"))) == profiles
