"""How much the light level slows each Python program of the suite. Needs a GPU.

A host's speed drifts by more than that. So plain and recorded copies of a program take short turns
over the same steps, while the others are stopped.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import psutil
from labels import CASES, HERE, Case
from record import PROGRAMS, import_frameworks, run_script
from score_scopes import report_on

TURN_MS = 20
SECONDS = 6
MOST_ROUNDS = 60


class TurnMeter:
    """Stands in for the program's own timer. It ends the program when it is told to."""

    def __init__(self, wait: Callable[[], object], pipe: Connection, steps: int) -> None:
        self.wait, self.pipe, self.steps = wait, pipe, steps
        self.seen, self.start = 0, 0.0

    def step(self) -> None:
        self.seen += 1
        if self.seen % self.steps:
            return
        self.wait()
        self.pipe.send(time.perf_counter() - self.start)
        if not self.pipe.recv():
            sys.exit()
        self.start = time.perf_counter()

    def end_epoch(self) -> None:
        pass

    def show(self) -> None:
        self.pipe.send(None)
        self.pipe.recv()


def python_module(gpuwhy: Path) -> ModuleType:
    sys.path.append(str(gpuwhy.parent.parent / "lib/gpuwhy/python"))
    return importlib.import_module("gpuwhy")


def run_copy(case: Case, folder: Path, pipe: Connection, gpuwhy: Path | None) -> None:
    step_ms = json.loads((HERE / f"recordings/{case.name}.json").read_text())["before_plain_ms"]
    steps = max(1, round(TURN_MS / step_ms))
    meter: Any = SimpleNamespace(Meter=lambda wait, skip=0: TurnMeter(wait, pipe, steps))
    sys.modules["meter"] = meter
    os.chdir(folder)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = str(folder)
    block = python_module(gpuwhy).profile("run.gpuwhy", light=True) if gpuwhy else nullcontext()
    run_script([str(PROGRAMS / case.file)], folder / "log", lambda: block)


class Copy:
    def __init__(self, case: Case, folder: Path, gpuwhy: Path | None) -> None:
        self.folder = folder
        self.pipe, other_end = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=run_copy, args=(case, folder, other_end, gpuwhy)
        )
        self.process.start()
        self.stopped: list[psutil.Process] = []

    def end_turn(self) -> float | None:
        if not self.pipe.poll(60):
            sys.exit((self.folder / "log").read_text())
        seconds: float | None = self.pipe.recv()
        own = psutil.Process(self.process.pid)
        self.stopped = [own, *own.children(recursive=True)]
        for process in self.stopped:
            process.suspend()
        return seconds

    def resume(self, goes_on: bool) -> None:
        for process in self.stopped:
            process.resume()
        self.pipe.send(goes_on)

    def take_turn(self) -> float | None:
        self.resume(True)
        return self.end_turn()


def costs_by_round(plain: list[Copy], light: list[Copy]) -> list[float]:
    copies = [copy for pair in zip(plain, light, strict=True) for copy in pair]
    for copy in copies:
        copy.end_turn()
    costs: list[float] = []
    deadline = time.monotonic() + SECONDS
    while len(costs) < MOST_ROUNDS and (len(costs) < 4 or time.monotonic() < deadline):
        copies.reverse()
        times = {copy: copy.take_turn() or 0 for copy in copies}
        if not all(times.values()):
            break
        costs.append(sum(map(times.__getitem__, light)) / sum(map(times.__getitem__, plain)) - 1)
    for copy in copies:
        copy.resume(False)
    for copy in copies:
        copy.process.join()
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=HERE.parent.parent / "build/bin/gpuwhy", type=Path)
    parser.add_argument("--copies", type=int, default=2, help="of each kind")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    gpuwhy = options.gpuwhy.resolve()
    import_frameworks()
    for case in CASES:
        has_meter = "meter.step()" in (PROGRAMS / case.file).read_text()
        if not has_meter or (options.names and case.name not in options.names):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            plain, light = (
                [
                    Copy(case, Path(tempfile.mkdtemp(dir=scratch)), tool)
                    for _ in range(options.copies)
                ]
                for tool in (None, gpuwhy)
            )
            costs = costs_by_round(plain, light)
            report = report_on(gpuwhy, light[0].folder / "run.gpuwhy")
        low, middle, high = statistics.quantiles(costs)
        print(
            f"{case.name:18}{middle:+7.1%} (quartiles {low:+.1%} to {high:+.1%}) in {len(costs)} "
            f"rounds, {report['devices'][0]['operations']} launches seen",
            flush=True,
        )


if __name__ == "__main__":
    main()
