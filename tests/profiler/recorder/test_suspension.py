"""A job that is suspended for a while, as by Ctrl+Z."""

import os
import signal
import time

import pytest

PAUSE_MS = 3000
PROGRAM = """
    def load_batch():
        time.sleep(0.004)
    def train():
        for _ in range(60):
            load_batch()
            for name in "forward", "backward", "update":
                gpu.launch(name, 300)
            gpu.synchronize()
    gpu.start()
    train()
    print(os.getpid(), flush=True)
    while not os.path.exists("done"):
        train()
"""


def phases_of(report):
    return {phase["name"]: phase for phase in report["phases"]}


@pytest.mark.parametrize("flags", [[], ["--light"]])
def test_the_pause_is_blamed_on_no_line(fake, flags):
    with fake.start("profile", "-o", "run.gpuwhy", *flags, *fake.script(PROGRAM)) as job:
        pid = int(job.stdout.readline())
        # Three pauses, since one may fall when both of the recorder's threads are awake.
        for _ in range(3):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(PAUSE_MS / 3000)
            os.kill(pid, signal.SIGCONT)
            time.sleep(0.2)
        (fake.folder / "done").touch()
        job.communicate()
    report = fake.report("run.gpuwhy")
    assert phases_of(report)["suspended"]["total_ms"] > PAUSE_MS / 2
    assert sum(event["total_ms"] for event in report["events"]) < PAUSE_MS / 2
    assert report["steps"]
    text = fake("report", "run.gpuwhy", "--phase", "suspended").stdout
    assert text.startswith("The program was suspended for ")


def test_a_program_that_sleeps_is_not_suspended(fake):
    report = fake.profile(*fake.script("gpu.loop(20); time.sleep(2); gpu.loop(20)"))
    assert "suspended" not in phases_of(report)
