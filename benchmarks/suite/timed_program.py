"""Runs a program of the suite over and over, and times slices of it on request, for overhead.py.

python3 timed_program.py NAME FOLDER
"""

import os
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

PROGRAMS = Path(__file__).resolve().parent / "programs"


class Turns:
    """Stands in for the program's own timer."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pipes: tuple[TextIO, TextIO] | None = None
        self.seen, self.steps, self.left, self.start = 0, 0, 5, 0.0

    def __call__(self, wait: Callable[[], object], skip: int = 0) -> "Turns":
        self.wait = wait
        return self

    def connect(self) -> tuple[TextIO, TextIO]:
        # Every worker launches from the same core. Its loaders and the profilers stay free to move.
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)})
        os.register_at_fork(after_in_child=lambda: os.sched_setaffinity(0, cores))
        return (self.folder / "answers").open("w"), (self.folder / "requests").open()

    def step(self) -> None:
        self.left -= 1
        if self.left:
            return
        self.wait()
        milliseconds = 1000 * (time.perf_counter() - self.start)
        answers, requests = self.pipes = self.pipes or self.connect()
        if self.steps:
            print(milliseconds / self.steps, file=answers, flush=True)
        self.steps = self.left = int(requests.readline() or sys.exit())
        self.start = time.perf_counter()

    def end_epoch(self) -> None:
        pass

    def show(self) -> None:
        pass


def main() -> None:
    meter: Any = SimpleNamespace(Meter=Turns(Path(sys.argv[2])))
    sys.modules["meter"] = meter
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    sys.argv, sys.path[0] = [str(PROGRAMS / f"{sys.argv[1]}.py")], str(PROGRAMS)
    while True:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
