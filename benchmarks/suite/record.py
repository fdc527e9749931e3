"""Times each program of the suite plain and recorded, before and after its fix. Needs a GPU."""

import argparse
import importlib
import json
import multiprocessing
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from labels import CASES, HERE, Case
from operators import saving_operators

PROGRAMS = HERE / "programs"
LIMIT_SECONDS = 90
Figures = dict[str, float | None]
Tool = Callable[[], AbstractContextManager[object]]


def run_script(words: list[str], log: Path, tool: Tool) -> None:
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    sys.argv, sys.path[0] = words, str(PROGRAMS)
    with tool():
        runpy.run_path(words[0], run_name="__main__")


def step_ms(words: list[str], recorder: list[str], tool: Tool = nullcontext) -> float | None:
    """Runs a program in a fresh folder, with no compiler's cache, and reads its own timer."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = folder
        log = Path(folder, "log")
        if words[0].endswith(".py") and not recorder:
            # A fork has the frameworks imported already, which saves most of a run's time.
            child = multiprocessing.get_context("fork").Process(
                target=run_script, args=(words, log, tool)
            )
            child.start()
            child.join(LIMIT_SECONDS)
            child.kill()
        else:
            python = [sys.executable] if words[0].endswith(".py") else []
            command = ["timeout", str(LIMIT_SECONDS), *recorder, *python, *words]
            with log.open("w") as file:
                subprocess.run(command, stdout=file, stderr=file, check=False)
        found = re.search(r"([\d.]+) ms/step", log.read_text())
        if not found:
            print(log.read_text()[-1000:])
        os.chdir(HERE)
        return float(found[1]) if found else None


def build(case: Case, programs: Path) -> Path:
    if case.file.endswith(".py"):
        return programs / case.file
    command = ["nvcc", "-O2", "-g", "-arch=native", case.file, "-o", case.name]
    subprocess.run(command, cwd=programs, check=True)
    return programs / case.name


def recorded_ms(words: list[str], gpuwhy: Path, recording: str, *flags: str) -> float | None:
    return step_ms(words, [str(gpuwhy), "profile", *flags, "-f", "-o", recording])


def measure_fix(case: Case, program: Path, gpuwhy: Path | None, output: Path) -> Figures:
    figures: Figures = {}
    for variant in case.variants:
        words = [str(program), *(["--fixed"] if variant == "after" else [])]
        figures[f"{variant}_plain_ms"] = step_ms(words, [])
        if gpuwhy:
            recording = f"{output}/{case.name}-{variant}.gpuwhy"
            figures[f"{variant}_recorded_ms"] = recorded_ms(words, gpuwhy, recording)
    return figures


def measure_operators(case: Case, program: Path, gpuwhy: Path, output: Path) -> Figures:
    time = recorded_ms([str(program)], gpuwhy, f"{output}/{case.name}-before.gpuwhy")
    if "import torch" in (PROGRAMS / case.file).read_text():
        reference = output / f"{case.name}-operators.json"
        step_ms([str(program)], [], lambda: saving_operators(reference))
    return {"before_recorded_ms": time}


def measure_lightly(case: Case, program: Path, gpuwhy: Path, output: Path) -> Figures:
    recording = f"{output}/{case.name}-before.gpuwhy"
    return {"before_recorded_ms": recorded_ms([str(program)], gpuwhy, recording, "--light")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=HERE.parent.parent / "build/bin/gpuwhy", type=Path)
    parser.add_argument("--output", default=HERE / "recordings", type=Path)
    parser.add_argument("--plain", action="store_true", help="record nothing")
    parser.add_argument(
        "--operators", action="store_true", help="no fixes, but torch.profiler's operators"
    )
    parser.add_argument("--light", action="store_true", help="no fixes, and the light level")
    parser.add_argument("--half", type=int, choices=[1, 2], help="every other program")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    gpuwhy, output = options.gpuwhy.resolve(), options.output.resolve()
    output.mkdir(parents=True, exist_ok=True)
    query = [gpuwhy, "status", "--query-gpu=name", "--format=csv,noheader"]
    card = subprocess.check_output(query, text=True).splitlines()[0]
    for module in "torch", "torch._dynamo", "torchvision", "lightning", "transformers.trainer":
        if not options.light:
            importlib.import_module(module)
    with tempfile.TemporaryDirectory() as scratch:
        # The recordings keep their programs' paths, so those say nothing of this checkout.
        programs = Path(shutil.copytree(PROGRAMS, f"{scratch}/programs"))
        for case in CASES[options.half - 1 :: 2] if options.half else CASES:
            if options.names and case.name not in options.names:
                continue
            start = time.monotonic()
            program = build(case, programs)
            if options.operators:
                figures = measure_operators(case, program, gpuwhy, output)
            elif options.light:
                figures = measure_lightly(case, program, gpuwhy, output)
            else:
                figures = measure_fix(case, program, None if options.plain else gpuwhy, output)
            (output / f"{case.name}.json").write_text(json.dumps({"gpu": card, **figures}) + "\n")
            print(case.name, figures, f"{time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
