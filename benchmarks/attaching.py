"""A launch-bound job's step before, during and after an attach, by its own timer. Needs a GPU."""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

JOB = """
import json, os, time, torch
x = torch.ones(1000, device="cuda")
ends = []
while not os.path.exists("stop"):
    y = x
    for _ in range(200):
        y = (y * 0.5 + 1).tanh()
    y.sum().item()
    ends.append(time.monotonic())
    if len(ends) == 50:
        print("ready", flush=True)
print(json.dumps(ends))
"""
SECONDS = 1.5


def step_ms(ends: list[float], start: float) -> float:
    steps = [b - a for a, b in pairwise(ends) if start <= a < start + SECONDS]
    return 1000 * statistics.median(steps)


def attach_once(gpuwhy: str, folder: str) -> dict[str, float]:
    shell = f'eval "$({shlex.quote(gpuwhy)} standby)"; exec "$@"'
    command = ["sh", "-c", shell, "-", sys.executable, "-c", JOB]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as job:
        assert job.stdout is not None
        job.stdout.readline()
        before = time.monotonic() + SECONDS
        time.sleep(2 * SECONDS)
        file = f"{folder}/run.gpuwhy"
        times = ["--delay", str(SECONDS), "--duration", "1"]
        attach = [gpuwhy, "profile", "-o", file, "--pid", str(job.pid), *times]
        asked = time.monotonic()
        subprocess.run(attach, check=True, capture_output=True)
        after = time.monotonic()
        time.sleep(SECONDS)
        Path(folder, "stop").touch()
        ends = json.loads(job.stdout.read())
    steps = json.loads(subprocess.check_output([gpuwhy, "report", "--json", file]))["steps"]
    plain = step_ms(ends, before)
    return {
        "the host's drift": step_ms(ends, before - SECONDS) / plain,
        "light level": step_ms(ends, asked) / plain,
        "steps.untraced_ms": steps["untraced_ms"] / plain,
        "traced": steps["median_ms"] / plain,
        "afterwards": step_ms(ends, after) / plain,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=Path(__file__).parent.parent / "build/bin/gpuwhy")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    runs = []
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(attach_once(str(Path(options.gpuwhy).resolve()), folder))
    for name in runs[0]:
        changes = [run[name] - 1 for run in runs]
        each = " ".join(f"{change:+.1%}" for change in changes)
        print(f"{name:18}{statistics.median(changes):+7.1%}  ({each})")


if __name__ == "__main__":
    main()
