"""The suite, recorded on a card at the light level, against its own timers and its labels."""

import json

import pytest
from labels import CASES, HERE
from score import is_right_line

# With no kernel's time, these causes cannot be told from what the host does round them.
COARSER = {"cupy_jacobi": "launch", "no_loop": "host", "scratch_buffers": "unknown"}
# One's own timer includes a stall that the report lists apart. The other's skips five quick steps.
OTHER_STEP = {"hf_generate", "recompiles"}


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


def test_steps_between_compiles_add_up_to_the_programs_own_time(gpuwhy):
    report, own_step = recorded(gpuwhy, "recompiles")
    assert report["steps"]["count"] == 41
    assert 41 * report["steps"]["mean_ms"] == pytest.approx(36 * own_step, rel=0.02)


@pytest.mark.parametrize("name", ["accumulation", "managed_nbody", "tidy_autoencoder"])
def test_the_gpus_share_of_a_short_loop_is_the_traced_one(gpuwhy, name):
    def busy(report):
        return report["breakdown_ms"]["gpu"] / sum(report["breakdown_ms"].values())

    traced = gpuwhy.report(HERE / f"recordings/{name}-before.gpuwhy")
    assert busy(recorded(gpuwhy, name)[0]) == pytest.approx(busy(traced), abs=0.02)


@pytest.mark.parametrize("name", ["accumulation", "graphed_training", "resnet_epochs"])
def test_a_host_that_runs_far_ahead_has_the_gpus_step(gpuwhy, name):
    report, own_step = recorded(gpuwhy, name)
    assert report["steps"]["untraced_ms"] == pytest.approx(own_step, rel=0.03)
