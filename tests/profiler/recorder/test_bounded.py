"""A recording stays small, and leaves the disk to the program."""

import json
import subprocess

import pytest

# Steps of 200 launches, a wait and a pause. The first capture window holds about a thousand.
STEPS = """
    gpu.start()
    names = [f"k{i % 40}".encode() for i in range(200)]

    def steps(count):
        for _ in range(count):
            for name in names:
                gpu.driver.fakeLaunch(name, 1)
            gpu.synchronize()
            time.sleep(0.0005)
"""


def program(fake, *lines):
    return fake.script(STEPS + "".join(f"    {line}\n" for line in lines))


def profile_old_job(fake, *lines):
    """At this age the next window is minutes away."""
    plan = "GPUWHY_PLAN=$(($(date +%s) - 3000))000000000,0,0,0,0\\;"
    return fake.profile("sh", "-c", f'{plan} exec "$@"', "-", *program(fake, *lines))


def test_only_windows_are_kept_and_the_totals_are_exact(fake):
    report = fake.profile(*program(fake, "steps(4000)"))
    kernels = sum(row["count"] for row in report["kernels"])
    assert report["devices"][0]["operations"] == 800_000
    assert report["devices"][0]["busy_ms"] == pytest.approx(800)
    assert report["uncaptured_ms"] > 0
    assert kernels * report["steps"]["mean_ms"] / report["window_ms"] == pytest.approx(
        200, rel=0.02
    )
    assert report["steps"]["count"] < 3600 < report["steps"]["count_in_run"] < 4400
    assert "capture windows" in fake.last.stderr


def test_full_keeps_everything(fake):
    fake("profile", "--full", "-o", "run.gpuwhy", *program(fake, "steps(1500)"))
    report = fake.report("run.gpuwhy")
    assert report["uncaptured_ms"] == 0
    assert report["steps"]["count_in_run"] == 1500


def test_failures_and_memory_between_windows_are_kept(fake):
    flood = "for _ in range(260_000): gpu.driver.fakeLaunch(b'k', 0)"
    lines = [flood, "time.sleep(0.3)", "gpu.allocate(3 << 30)"]
    lines += ["for _ in range(500): gpu.allocate(1 << 40)"]
    report = profile_old_job(fake, *lines)
    (failure,) = report["failed_calls"]
    assert report["uncaptured_ms"] > 0
    assert (failure["error"], failure["count"]) == ("out of memory", 500)
    assert "1 << 40" in fake.source_at(failure["location"])
    assert report["devices"][0]["peak_memory_bytes"] == 3 << 30
    assert "3 << 30" in fake.source_at(report["devices"][0]["memory_at_failure"][0]["location"])


def test_a_new_phase_opens_a_window(fake):
    report = profile_old_job(fake, "steps(1500)", "gpu.loop(150, 'score')")
    assert report["uncaptured_ms"] > 0
    assert [row["steps"]["count"] > 50 for row in report["phases"] if row["steps"]] == [True] * 2


def test_a_change_of_pace_opens_a_window(fake):
    fast = "for _ in itertools.takewhile(lambda _: time.time() < end, itertools.count()): steps(1)"
    slow = "for _ in range(100): steps(1); time.sleep(0.05)  # planted"
    report = profile_old_job(
        fake, "import itertools", "steps(1100); end = time.time() + 1.5", fast, slow
    )
    assert max(window["step_ms"] for window in report["windows"]) > 50


@pytest.mark.parametrize("flags", [[], ["--full"]])
def test_a_small_disk_is_left_to_the_checkpoint(fake, container, flags):
    (fake.folder / "disk").mkdir()
    command = program(fake, "steps(2500)", "open('checkpoint', 'wb').write(bytes(1_400_000))")
    script = 'mount -t tmpfs -o size=2m none disk && cd disk && "$@" && "$1" report --json run'
    words = [fake.path, "profile", *flags, "-o", "run", *command]
    done = subprocess.run(
        [*container, "sh", "-c", script, "-", *words], capture_output=True, **fake.options()
    )
    assert done.returncode == 0, done.stderr
    assert "recording stops here" in done.stderr
    assert "the disk has little room" in json.loads(done.stdout)["warnings"][0]


def test_full_and_sample_exclude_each_other(gpuwhy):
    done = gpuwhy("profile", "--full", "--sample", "touch", "ran")
    assert done.returncode == 125
    assert list(gpuwhy.folder.iterdir()) == []


def test_identical_layers_are_parts_of_a_step(fake):
    report = fake.profile(*program(fake, "steps(300)"))
    kernels = sum(row["count"] for row in report["kernels"])
    assert kernels / report["steps"]["count"] == pytest.approx(200, rel=0.02)
