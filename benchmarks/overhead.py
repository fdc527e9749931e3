"""How much recording, a memory cap and the other profilers each slow a program. Needs a GPU.

A host's speed drifts by more than the differences measured here. So one process for each tool is
started at the outset, and they take short turns while the others are stopped. Each turn is set
against the same round's turn with no tool.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
STEPS_IN_A_TURN = {"tiny_kernels": 60, "graphed_tiny_kernels": 200, "healthy_resnet": 8}
SUITE = [
    program.stem
    for program in sorted(HERE.glob("suite/programs/*.py"))
    if "meter.step()" in program.read_text()
]
TURN_MS = 125
BASELINE = "no tool"
LIGHT = "gpuwhy --light"


def steps_in_a_turn(case: str) -> int:
    if case not in SUITE:
        return STEPS_IN_A_TURN[case]
    times = json.loads((HERE / f"suite/recordings/{case}.json").read_text())
    return max(1, round(TURN_MS / float(times["before_plain_ms"])))


def send(groups: set[int], number: int) -> None:
    for group in groups:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, number)


class Worker:
    def __init__(self, tool: str, command: list[str], folder: Path) -> None:
        self.tool = tool
        self.folder = folder
        self.times: list[float] = []
        for name in ("answers", "requests"):
            os.mkfifo(folder / name)
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                ["env", f"WORKER={folder}", *command],
                cwd=folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        # A stopped one would keep its share of the GPU for ever.
        self.kill()

    def groups_of(self, program: str = "") -> set[int]:
        """nsys starts the program and its agent in sessions of their own."""
        groups = set()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                environment = (process / "environ").read_bytes().split(b"\0")
                is_wanted = (process / "cmdline").read_bytes().startswith(program.encode())
                if is_wanted and f"WORKER={self.folder}".encode() in environment:
                    groups.add(os.getpgid(int(process.name)))
        return groups

    def connect(self) -> None:
        self.answers = (self.folder / "answers").open()
        self.requests = (self.folder / "requests").open("w")
        self.groups = {self.process.pid, *self.groups_of(sys.executable)}
        self.take_turn(1)
        self.times.clear()

    def take_turn(self, steps: int) -> None:
        send(self.groups, signal.SIGCONT)
        print(steps, file=self.requests, flush=True)
        if not (answer := self.answers.readline()):
            status = self.process.wait()
            sys.exit(f"{self.tool} ended with {status}:\n{(self.folder / 'log').read_text()}")
        self.times.append(float(answer))
        send(self.groups, signal.SIGSTOP)

    def release(self) -> None:
        send(self.groups, signal.SIGCONT)
        self.requests.close()
        self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        send(self.groups_of(), signal.SIGKILL)
        self.process.wait()


def commands(gpuwhy: str, nsys: str | None, case: str) -> dict[str, list[str]]:
    script = "suite/timed_program.py" if case in SUITE else "timed_worker.py"
    worker = [sys.executable, str(HERE / script), case, "."]
    recorded = [gpuwhy, "profile", "-o", "run.gpuwhy", *worker]
    tools = {
        BASELINE: worker,
        "no tool, again": worker,
        "gpuwhy": recorded,
        "gpuwhy, no stacks": ["env", "GPUWHY_STACKS=0", *recorded],
        LIGHT: [gpuwhy, "profile", "--light", "-o", "run.gpuwhy", *worker],
        "gpuwhy --delay": [gpuwhy, "profile", "--delay", "1ms", "-o", "run.gpuwhy", *worker],
        "gpuwhy standby": ["sh", "-c", 'eval "$("$0" standby)"; exec "$@"', gpuwhy, *worker],
        "gpuwhy run, capped": [gpuwhy, "run", "--memory", "20G", *worker],
    }
    if case not in SUITE:
        tools["PyTorch profiler"] = [*worker, "--torch-profiler"]
    if nsys:
        tools["Nsight Systems"] = [nsys, "profile", "-t", "cuda", "-s", "none", *worker]
    return tools


def final_report(gpuwhy: str, worker: Worker) -> Any:
    worker.release()
    command = [gpuwhy, "report", "--json", "run.gpuwhy"]
    return json.loads(subprocess.check_output(command, cwd=worker.folder))


def print_recording_size(gpuwhy: str, worker: Worker) -> None:
    """The whole file over its GPU operations. Each also has a call, so an event costs half this."""
    operations = sum(device["operations"] for device in final_report(gpuwhy, worker)["devices"])
    size = (worker.folder / "run.gpuwhy").stat().st_size / operations
    print(f"  recording: {size:.1f} bytes for each GPU operation with its call")


def print_untraced_step(gpuwhy: str, workers: list[Worker]) -> None:
    """Sets the step that the light level reports against that of the turns with no tool."""
    plain = statistics.median(t for one in workers if one.tool == BASELINE for t in one.times)
    errors = []
    for worker in (one for one in workers if one.tool == LIGHT):
        loops = [phase for phase in final_report(gpuwhy, worker)["phases"] if phase["steps"]]
        longest = max(loops, key=lambda phase: phase["total_ms"])
        errors.append(longest["steps"]["untraced_ms"] / plain - 1)
    each = " ".join(f"{error:+.1%}" for error in errors)
    print(f"  steps.untraced_ms: {statistics.median(errors):+.1%}  ({each})")


def print_table(workers: list[Worker], rounds: int) -> None:
    def by_round(tool: str) -> list[float]:
        own = [worker for worker in workers if worker.tool == tool]
        return [statistics.median(worker.times[i] for worker in own) for i in range(rounds)]

    for tool in dict.fromkeys(worker.tool for worker in workers):
        pairs = zip(by_round(tool), by_round(BASELINE), strict=True)
        low, middle, high = statistics.quantiles([100 * (a / b - 1) for a, b in pairs])
        step = statistics.median(by_round(tool))
        print(f"  {tool:20}{step:8.3f} ms {middle:+7.1f}%  (quartiles {low:+.1f} to {high:+.1f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=[*STEPS_IN_A_TURN, *SUITE])
    parser.add_argument("--gpuwhy", default=HERE.parent / "build/bin/gpuwhy", type=Path)
    parser.add_argument("--nsys", default=shutil.which("nsys"))
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--copies", type=int, default=1, help="processes for each tool")
    parser.add_argument("--only", action="append", help="this tool, beside none")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("out of time"))
    gpuwhy = str(options.gpuwhy.resolve())
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as running:
        workers = [
            running.enter_context(Worker(tool, command, Path(tempfile.mkdtemp(dir=scratch))))
            for _ in range(options.copies)
            for tool, command in commands(gpuwhy, options.nsys, options.case).items()
            if tool in [BASELINE, *(options.only or [tool])]
        ]
        for worker in workers:
            worker.connect()
        for turn in range(options.rounds):
            for worker in workers[:: 1 if turn % 2 else -1]:
                worker.take_turn(steps_in_a_turn(options.case))
        print(f"{options.case}, time for each step:")
        print_table(workers, options.rounds)
        sys.stdout.flush()
        # The other profilers would take minutes to write what nobody reads.
        for worker in workers:
            if worker.tool not in ("gpuwhy", LIGHT):
                worker.kill()
        by_tool = {worker.tool: worker for worker in workers}
        if "gpuwhy" in by_tool:
            print_recording_size(gpuwhy, by_tool["gpuwhy"])
        if LIGHT in by_tool and options.case in SUITE:
            print_untraced_step(gpuwhy, workers)


if __name__ == "__main__":
    main()
