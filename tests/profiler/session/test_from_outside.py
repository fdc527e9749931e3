"""profile --pid, on a job that has no recorder in it."""

import os
import subprocess
import time

import pytest
from running_jobs import UNTIL_STOPPED, Job

BRIEFLY = ["--duration", "1500ms"]
LOADING = "\n    def load_batch():\n        time.sleep(0.01)  # planted" + UNTIL_STOPPED.replace(
    "time.sleep(0.01)  # planted", "load_batch()"
)


def test_the_line_and_the_cause_come_from_stacks_and_nvml(sensed, python):
    with Job(sensed, sensed.script(LOADING, python), standby=False) as job:
        report = job.attach(*BRIEFLY)
    if "ptrace policy" in str(report["warnings"]):
        pytest.skip("this machine does not let us read another process")
    assert (report["detail"], report["verdict"]["cause"]) == ("outside", "input")
    assert report["breakdown_ms"]["gpu"] == pytest.approx(0.15 * report["window_ms"])
    assert sensed.source_at(report["locations"][0]).endswith("# planted")
    assert (report["steps"], report["what_if"][0]["speedup"], report["warnings"]) == (
        None,
        None,
        [],
    )
    assert (report["devices"][0]["operations"], report["devices"][0]["busy_ms"]) == (None, None)
    assert "Coarse verdict" in job.last.stderr
    assert "gpuwhy standby" in report["record_next"][0]


def test_a_delay_is_waited_out(sensed):
    with Job(sensed, sensed.script(UNTIL_STOPPED), standby=False) as job:
        start = time.monotonic()
        report = job.attach("--delay", "2s", "--duration", "500ms")
        assert (time.monotonic() - start > 2.5, report["detail"]) == (True, "outside")


def test_a_busy_gpu_is_the_limit_but_is_not_called_healthy(sensed):
    sensed.is_busy(98)
    with Job(sensed, sensed.script(UNTIL_STOPPED), standby=False) as job:
        verdict = job.attach(*BRIEFLY, "--html", "page.html")["verdict"]
    assert verdict["cause"] == "gpu"
    assert "healthy" not in verdict["summary"]
    assert (sensed.folder / "page.html").exists()
    assert "length says nothing" in sensed("diff", "run.gpuwhy", "run.gpuwhy").stderr


def test_another_processs_work_is_not_taken_for_the_jobs(sensed):
    with Job(sensed, sensed.script(UNTIL_STOPPED), standby=False) as job:
        sensed.is_busy(98, processes=[{"pid": job.pid}, {"pid": 1}])
        verdict = job.attach(*BRIEFLY)["verdict"]
    assert verdict["cause"] == "unknown"
    assert "another process" in verdict["summary"]


def test_without_nvml_there_are_lines_and_no_verdict(sensed):
    sensed.is_busy(None)
    with Job(sensed, sensed.script(UNTIL_STOPPED), standby=False) as job:
        report = job.attach(*BRIEFLY)
    assert report["verdict"]["cause"] == "unknown"
    assert report["locations"] or "ptrace policy" in str(report["warnings"])


def test_a_native_program_has_no_lines(sensed):
    command = [sensed.build / "tests/native_loop_O2", "until-stopped"]
    with Job(sensed, command, standby=False) as job:
        report = job.attach(*BRIEFLY)
        refused = sensed("profile", "--pid", job.pid, "--steps", "5")
    assert (report["verdict"]["cause"], report["locations"]) == ("host", [])
    assert "only Python's stacks" in report["warnings"][0]
    assert (refused.returncode, "gpuwhy standby" in refused.stderr) == (125, True)


def test_forked_workers_are_left_out_and_secrets_masked(sensed):
    program = """
    gpu.start()
    if os.fork() == 0:
        while not os.path.exists("stop"):
            time.sleep(0.01)
        os._exit(0)
    """
    command = [*sensed.script(program + UNTIL_STOPPED), "--api-key", "hunter2"]
    with Job(sensed, command, standby=False) as job:
        run = job.attach(*BRIEFLY)["run"]
    assert run["cuda_processes"] == 1
    assert "--api-key" in run["command"] and "hunter2" not in run["command"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--pid", "4194304"], "there is no process"),
        (["--pid", "0"], "--pid"),
        (["--pid", "1", "true"], "not both"),
        (["--pid", "1", "--sample"], "excludes"),
    ],
)
def test_a_bad_request_leaves_nothing_behind(gpuwhy, flags, complaint):
    done = gpuwhy("profile", *flags)
    assert (done.returncode, complaint in done.stderr) == (125, True), done.stderr
    assert list(gpuwhy.folder.iterdir()) == []


@pytest.mark.parametrize(
    ("user", "complaint"), [(None, "has started CUDA"), (65534, "as that user")]
)
def test_a_process_that_cannot_be_recorded_is_named(gpuwhy, user, complaint):
    if user and os.geteuid() != 0:
        pytest.skip("only root can start another user's process")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=user) as idle:
        done = gpuwhy("profile", "--pid", idle.pid)
    assert (done.returncode, complaint in done.stderr) == (125, True), done.stderr
