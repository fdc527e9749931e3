"""The suite of programs as people write them, recorded on a card."""

import json
import subprocess
import sys


def recording_of(gpuwhy, name):
    return gpuwhy.root / f"benchmarks/suite/labelled/{name}-before.gpuwhy"


def text_of(gpuwhy, name):
    return " ".join(gpuwhy("report", recording_of(gpuwhy, name)).stdout.split())


def test_the_suites_score(gpuwhy):
    command = [sys.executable, gpuwhy.root / "benchmarks/suite/score.py", "--json"]
    output = subprocess.check_output([*command, "--gpuwhy", gpuwhy.path], **gpuwhy.options())
    for part in json.loads(output).values():
        share = {name: row[0] / row[1] for name, row in part.items() if isinstance(row, list)}
        assert share["cause"] >= 0.9 and share["step"] >= 0.9 and share["healthy"] == 1
        assert share["line"] >= 0.8 and share["range"] >= 0.8
        assert part["median_prediction_error"] <= 0.12


def test_its_lines_operators_and_flops(gpuwhy):
    command = [sys.executable, gpuwhy.root / "benchmarks/suite/score_scopes.py", "--json"]
    output = subprocess.check_output([*command, "--gpuwhy", gpuwhy.path], **gpuwhy.options())
    rows = json.loads(output)
    assert sum(row["operator_error"] is not None for row in rows) == 17
    # Its own timer skips five quick steps, which the report counts.
    assert [row["program"] for row in rows if abs(row["step_error"]) >= 0.05] == ["recompiles"]
    for row in rows:
        assert row["is_right"], row
        assert row["with_line"] > 0.95, row
        assert abs(row["operator_error"] or 0) < 0.05, row
        assert abs(row["flops_error"] or 0) < 0.1, row


def test_xlas_own_fp32_matmuls_run_in_tf32(gpuwhy):
    report = gpuwhy.report(recording_of(gpuwhy, "jax_update"))
    assert {row["dtype"] for row in report["gpu_time"]["by_operator"] if row["tflops"]} == {"tf32"}


def test_diff_measures_a_fix(gpuwhy):
    folder = gpuwhy.root / "benchmarks/suite/recordings"
    times = json.loads((folder / "policy_gradient.json").read_text())
    runs = [folder / f"policy_gradient-{variant}.gpuwhy" for variant in ("before", "after")]
    change = json.loads(gpuwhy("diff", "--json", *runs).stdout)
    assert change["low"] < times["before_recorded_ms"] / times["after_recorded_ms"] < change["high"]
    assert (change["phase"], change["measurable"]) == ("inference", True)
    assert "no measurable change" in gpuwhy("diff", *runs, "--phase", "training").stdout
    refused = gpuwhy("diff", *runs, "--phase", "decode")
    assert refused.returncode == 2 and "inference" in refused.stderr


def test_evaluation_and_checkpoints_have_their_own_lines(gpuwhy):
    recording = recording_of(gpuwhy, "resnet_epochs")
    source = (gpuwhy.root / "benchmarks/suite/programs/resnet_epochs.py").read_text().splitlines()
    for phase, text in (
        ("training", "cross_entropy"),
        ("evaluation", "argmax"),
        ("checkpoint", "save"),
    ):
        times = gpuwhy.report(recording, "--phase", phase)["gpu_time"]
        first = times["by_line"][0]
        assert text in source[first["line"] - 1] and first["gpu_ms"] > 0.9 * times["total_ms"]


def test_a_plan_names_its_fixes_whole(gpuwhy):
    stages = gpuwhy.report(recording_of(gpuwhy, "recompiles"))["plan"]["stages"]
    assert stages[0]["title"] == "Stop torch.compile compiling again"


def test_only_a_wait_for_the_workers_counts_as_their_start(gpuwhy):
    # The first backward pass reads cuDNN from the disk, just after the workers have started.
    source = (gpuwhy.root / "benchmarks/suite/programs/image_folder.py").read_text().splitlines()
    events = gpuwhy.report(recording_of(gpuwhy, "image_folder"))["events"]
    lines = {row["location"]["line"] for row in events if row["name"] == "loader-restart"}
    assert [source[line - 1].strip() for line in lines] == ["for images, labels in train_loader:"]


def test_an_estimated_cost_of_tracing_says_how_to_measure_it(gpuwhy):
    assert "profile --steps 200 measures it" in text_of(gpuwhy, "gan")
    assert "--steps" not in text_of(gpuwhy, "accumulation")


def test_a_rare_copy_is_listed_only_if_it_takes_time(gpuwhy):
    assert "Copies" not in text_of(gpuwhy, "gan")
    assert "2× 32.2 KiB" in text_of(gpuwhy, "hf_trainer")
