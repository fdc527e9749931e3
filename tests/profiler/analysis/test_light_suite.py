"""The suite, recorded on a card at the light level, against its own timers and its labels."""

import json

import pytest
from labels import CASES, HERE
from score import is_right_line

# With no kernel's time, these causes cannot be told from what the host does round them.
COARSER = {
    "cupy_jacobi": "launch",
    "logged_regression": "host",
    "no_loop": "host",
    "scratch_buffers": "unknown",
    "streams": "unknown",
    "tidy_autoencoder": "gpu",
    "volume_segmenter": "unknown",
}
# One's own timer includes a stall that the report lists apart. The other compiles in every step,
# and some steps' launches are taken for the compiler's.
OTHER_STEP = {"hf_generate", "jax_shapes"}


def recorded(gpuwhy, name):
    own_step = json.loads((HERE / f"light/{name}.json").read_text())["before_recorded_ms"]
    return gpuwhy.report(HERE / f"light/{name}-before.gpuwhy"), own_step


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_cause_the_step_and_the_line(gpuwhy, case):
    report, own_step = recorded(gpuwhy, case.name)
    assert report["verdict"]["cause"] in (case.cause, COARSER.get(case.name))
    if case.has_steps and case.name not in OTHER_STEP:
        assert report["steps"]["mean_ms"] == pytest.approx(own_step, rel=0.05)
    if case.lines and case.name not in COARSER:
        assert is_right_line(case, report)
    assert "suspended" not in [phase["name"] for phase in report["phases"]]


@pytest.mark.parametrize("name", ["accumulation", "graphed_training", "resnet_epochs"])
def test_a_host_that_runs_far_ahead_has_the_gpus_step(gpuwhy, name):
    report, own_step = recorded(gpuwhy, name)
    assert report["steps"]["untraced_ms"] == pytest.approx(own_step, rel=0.03)
