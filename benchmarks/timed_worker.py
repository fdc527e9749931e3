"""Times slices of one case on request, for overhead.py.

python3 timed_worker.py CASE FOLDER [--torch-profiler]
"""

import contextlib
import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "cases"))

import cases  # noqa: F401  (registers the cases)
import harness
import torch


def main() -> None:
    case, folder = sys.argv[1], Path(sys.argv[2])
    step = harness.CASES[case.removeprefix("graphed_")][0](case.startswith("graphed_"))
    # Every worker launches from the same core. The profilers' own threads stay free to move.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with (folder / "answers").open("w") as answers, (folder / "requests").open() as requests:
        for request in requests:
            profiled = "--torch-profiler" in sys.argv
            with torch.profiler.profile() if profiled else contextlib.nullcontext():
                harness.timed(step, 3)
                milliseconds = harness.timed(step, int(request))
            # All the workers' activations would not fit on the card together.
            torch.cuda.empty_cache()
            print(milliseconds, file=answers, flush=True)


if __name__ == "__main__":
    main()
