"""How much `gpuwhy profile --sample` slows tiny_kernels over a minute. Needs a GPU.

As in overhead.py, processes take short turns. Windows open by the wall clock, so the sampled one
has most of the turns. It meets as many windows as it would alone, which errs against it.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from overhead import BASELINE, HERE, STEPS_IN_A_TURN, Worker

CASE = "tiny_kernels"
PLAIN_PROCESSES = 6


def take_turns(plain: list[Worker], sampled: Worker, seconds: float) -> None:
    for worker in [*plain, sampled]:
        worker.connect()
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for worker in plain:
            for taker in [worker, *[sampled] * 4]:
                taker.take_turn(STEPS_IN_A_TURN[CASE] // 2)
    for worker in plain:
        worker.kill()
    sampled.release()


def measure(gpuwhy: str, seconds: float, scratch: str) -> float:
    """Prints one run with fresh processes, and returns the share by which it was slowed."""
    program = [sys.executable, str(HERE / "timed_worker.py"), CASE, "."]
    recorded = [gpuwhy, "profile", "--sample", "-o", "run.gpuwhy", *program]
    *plain, sampled = [
        Worker(tool, command, Path(tempfile.mkdtemp(dir=scratch)))
        for tool, command in [(BASELINE, program)] * PLAIN_PROCESSES + [("--sample", recorded)]
    ]
    take_turns(plain, sampled, seconds)
    recording = sampled.folder / "run.gpuwhy"
    report = json.loads(subprocess.check_output([gpuwhy, "report", "--json", recording]))
    windows = len(report["windows"])

    turns = [turn for worker in plain for turn in worker.times]
    mean, typical = statistics.mean(turns), statistics.median(turns)
    slower = statistics.mean(sampled.times) / mean - 1
    # Few turns meet a window, and each window holds at least one whole turn.
    between = statistics.median(sampled.times) / typical - 1
    within = statistics.median(sorted(sampled.times)[-windows:]) / typical - 1
    noise = [statistics.mean(worker.times) / mean - 1 for worker in plain]
    print(
        f"{CASE} under --sample: {slower:+.1%} ({between:+.1%} between windows, {within:+.0%} in "
        f"them); plain processes {min(noise):+.1%} to {max(noise):+.1%}\n"
        f"  {windows} windows in {recording.stat().st_size / 1e6:.1f} MB; "
        f"the verdict is {report['verdict']['cause']}",
        flush=True,
    )
    for warning in report["warnings"]:
        print(f"  Warning: {warning}")
    return slower


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=HERE.parent / "build/bin/gpuwhy", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--runs", type=int, default=5, help="processes differ, so one is too few")
    options = parser.parse_args()
    gpuwhy = str(options.gpuwhy.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        runs = [measure(gpuwhy, options.seconds, scratch) for _ in range(options.runs)]
    print(f"Mean: {statistics.mean(runs):+.1%}")


if __name__ == "__main__":
    main()
