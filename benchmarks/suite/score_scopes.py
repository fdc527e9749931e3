"""Scores the lines, operators and FLOPs in the suite's recordings that have labels."""

import argparse
import json
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from labels import CASES, HERE, Case
from score import is_right_line


def gpt_flops(layers: int, width: int, batch: int, length: int) -> int:
    """Of the forward pass. Training takes three times that."""
    weights = 12 * layers * width**2 + 8192 * width
    return batch * length * (2 * weights + 4 * layers * length * width)


FLOPS_IN_A_STEP = {
    "accumulation": 4 * 3 * gpt_flops(4, 2048, 16, 1024),
    "embedding_server": gpt_flops(6, 2048, 64, 1024),
    "graphed_training": 3 * gpt_flops(4, 1024, 32, 512),
    "jax_update": (3 * 16 - 1) * 2 * 1024 * 512 * 512,
    "resnet_epochs": 768 * 6 * 1.814e9,
}


def report_on(gpuwhy: Path, recording: Path, *flags: str) -> Any:
    return json.loads(subprocess.check_output([gpuwhy, "report", "--json", recording, *flags]))


def operator_error(gpuwhy: Path, recording: Path, reference: Path) -> float | None:
    """The worst among the ten longest of the whole run, if torch.profiler gave them their work."""
    if not reference.exists():
        return None
    theirs = json.loads(reference.read_text())
    operators = Counter(theirs["operators"])
    if operators.pop("", 0) > 0.03 * operators.total():
        return None
    report = report_on(gpuwhy, recording, "--from", "0")
    own: Counter[str] = Counter()
    for row in report["gpu_time"]["by_operator"]:
        own[row["name"]] += row["gpu_ms"]
    # A copy of pageable memory goes at the host's pace, which differs from one run to the next.
    pageable = sum(row["total_ms"] for row in report["copies"] if row["pinned"] is False)
    own["aten::copy_"] += theirs["pageable_ms"] - pageable
    errors: list[float] = [own[name] / ms - 1 for name, ms in operators.most_common(10)]
    return max(errors, key=abs)


def score(case: Case, gpuwhy: Path, folder: Path) -> dict[str, Any]:
    recording = folder / f"{case.name}-before.gpuwhy"
    timer = json.loads((folder / f"{case.name}.json").read_text())
    report = report_on(gpuwhy, recording)
    times, steps, flops = report["gpu_time"], report["steps"], FLOPS_IN_A_STEP.get(case.name)
    return {
        "program": case.name,
        "is_right": report["verdict"]["cause"] == case.cause
        and (not case.lines or is_right_line(case, report)),
        "step_error": steps["mean_ms"] / timer["before_recorded_ms"] - 1 if case.has_steps else 0,
        "with_line": times["with_line"],
        "operator_error": operator_error(gpuwhy, recording, folder / f"{case.name}-operators.json"),
        "flops_error": flops and 1e12 * times["model_tflop"] / steps["count"] / flops - 1,
    }


def print_table(rows: list[dict[str, Any]]) -> None:
    print("| Program | With a line | Operators | FLOPs |")
    print("|---|--:|--:|--:|")
    for row in rows:
        shares = [row["operator_error"], row["flops_error"]]
        cells = ["" if share is None else f"{share:+.1%}" for share in shares]
        print(f"| `{row['program']}` | {row['with_line']:.1%} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=HERE.parent.parent / "build/bin/gpuwhy", type=Path)
    parser.add_argument("--recordings", default=HERE / "labelled", type=Path)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    present = [case for case in CASES if (options.recordings / f"{case.name}.json").exists()]
    scores = [score(case, options.gpuwhy, options.recordings) for case in present]
    print(json.dumps(scores)) if options.json else print_table(scores)
