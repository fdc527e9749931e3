"""The training is right: kernel by kernel, and as a whole against PyTorch. Small images keep it
quick. Each test runs on the fake libraries and again on a real GPU."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median

import pytest
from machines import idle_h100

SCRIPT = Path(__file__).parent / "programs/pytorch_training.py"


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.gpu)])
def on_gpu(request, gpuwhy):
    if request.param == "fake":
        machine = request.getfixturevalue("machine")
        machine.use_driver("training", "cublas", "machine", "driver")
        machine.has(idle_h100(sms=2))
    gpuwhy.environment |= {
        "XDG_CACHE_HOME": str(gpuwhy.folder / "cache"),
        "NVIDIA_TF32_OVERRIDE": "0",
    }

    def run(*command, **env):
        done = subprocess.run(command, capture_output=True, timeout=300, **gpuwhy.options(env))
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout

    run.is_fake = request.param == "fake"
    return run


@pytest.fixture(scope="module")
def python_with_torch():
    for python in sys.executable, "/usr/bin/python3":
        if subprocess.run([python, "-c", "import torch"], capture_output=True).returncode == 0:
            return python
    return pytest.skip("scripts/setup --dev installs PyTorch")


@pytest.fixture
def train(on_gpu, gpuwhy, python_with_torch):
    if "GPUWHY_SANITIZER_RUNTIME" in gpuwhy.environment:
        pytest.skip("not under a sanitizer: too slow")

    def run(cudnn="", **changes):
        case = {"model": "resnet50_v1.5", "fp16": True, "optimizer": "sgd", "forward_only": False}
        case |= {"ranks": 1, "batch": 4, "side": 64, "steps": 1, "rate": 0.002}
        case |= {"folds": False, "bucket": 4 << 20, **changes}
        (gpuwhy.folder / "case.json").write_text(json.dumps(case))
        program = gpuwhy.build / "tests/training_steps"
        return json.loads(on_gpu(python_with_torch, SCRIPT, program, FAKE_CUDNN=cudnn))

    return run


def assert_matches(result):
    """As near to the truth as PyTorch is. One ReLU that rounds the other way is worth about 1%."""
    assert result["losses"]["ours"][0] == pytest.approx(result["losses"]["true"][0], abs=0.005)
    assert result["losses"]["ours"] == pytest.approx(result["losses"]["true"], abs=0.05)
    assert result["moving_error"] < 0.001
    assert len(result["gradient_errors"]) == 161
    for name, error in result["gradient_errors"].items():
        assert error["ours"] < 1.5 * error["peer"] + 0.025, name


def test_each_kernel_matches_a_plain_version(on_gpu, gpuwhy):
    assert "[  PASSED  ] 12 tests" in on_gpu(gpuwhy.build / "tests/kernel_checks")


def test_v1_in_fp32(train):
    assert_matches(train(model="resnet50", fp16=False, steps=2))


def test_folded_joins(train, on_gpu):
    """Only a large batch leaves room to fold them all."""
    batch, side, folded = (7, 128, 7) if on_gpu.is_fake else (128, 224, 16)
    result = train(folds=True, batch=batch, side=side)
    assert_matches(result)
    assert result["folded"] == folded
    errors = result["gradient_errors"].values()
    assert median(one["ours"] for one in errors) < 1.05 * median(one["peer"] for one in errors)


@pytest.mark.parametrize("folds", [False, True])
def test_twenty_steps_follow_pytorch_and_overfit_the_batch(train, on_gpu, folds):
    result = train("always_fuse", optimizer="momentum", steps=20, rate=0.0005, folds=folds)
    assert_matches(result)
    decay = 0.55
    assert result["losses"]["ours"][-1] < decay + 0.1
    assert result["fused"] == 52 or not on_gpu.is_fake


def test_a_fusion_with_wrong_sums_is_not_used(train, on_gpu):
    result = train("wrong_sums")
    assert_matches(result)
    assert result["fused"] == 0 or not on_gpu.is_fake


def test_two_ranks_average_their_gradients(train):
    result = train(ranks=2, fp16=False, steps=2)
    assert_matches(result)
    assert result["ranks_agree"]


def test_overlapping_the_average_changes_no_weight(train, on_gpu, gpuwhy):
    if not on_gpu.is_fake:
        pytest.skip("a GPU's sums come in no fixed order")
    weights = []
    for bucket in 1, 1 << 40:
        result = train("always_fuse", ranks=2, bucket=bucket)
        assert_matches(result)
        assert result["ranks_agree"]
        weights.append((gpuwhy.folder / "weights.0").read_bytes())
    assert weights[0] == weights[1]


def test_inference_uses_the_moving_statistics(train):
    losses = train(forward_only=True, steps=2)["losses"]
    assert losses["ours"] == pytest.approx(2 * losses["true"], rel=0.005)
