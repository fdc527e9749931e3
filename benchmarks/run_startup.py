"""How long `gpuwhy run` delays the start of a program. Needs a GPU."""

import argparse
import statistics
import subprocess
import time
from pathlib import Path


def milliseconds_to_start(launcher: list[str]) -> float:
    began = time.time_ns()
    started = subprocess.check_output([*launcher, "date", "+%s%N"], stderr=subprocess.DEVNULL)
    return (int(started) - began) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=Path(__file__).parent.parent / "build/bin/gpuwhy")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    for flags in ["--gpus 1", "--memory 4G", "--split 4G,4G"]:
        run = [str(options.gpuwhy), "run", *flags.split()]
        added = [
            milliseconds_to_start(run) - milliseconds_to_start([]) for _ in range(options.runs)
        ]
        print(f"run {flags:16}{statistics.median(added):+6.1f} ms")


if __name__ == "__main__":
    main()
