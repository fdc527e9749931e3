"""Trains the same weights on the same batch in PyTorch and in training_steps, and prints how far
they are apart. Usage: pytorch_training.py PROGRAM, in a folder with case.json.

PyTorch's fp32 counts as the truth. For fp16 it runs again, to show what rounding alone does.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

CASE = json.loads(Path("case.json").read_text())
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STORED = np.float16 if CASE["fp16"] else np.float32
LOSS_SCALE = 128 if CASE["fp16"] else 1
CLASSES, PADDED = 1001, 1008
torch.backends.cudnn.allow_tf32 = False


def layers():
    """The name, channels, filters, window and stride of each, in the order of the weights."""
    yield "stem", 3, 64, 7, 2
    channels = 64
    for stage, depth in enumerate([3, 4, 6, 3]):
        for index in range(depth):
            name, width = f"{stage}.{index}", 64 << stage
            stride = 2 if stage and not index else 1
            early = stride if CASE["model"] == "resnet50" else 1
            yield f"{name}.first", channels, width, 1, early
            yield f"{name}.second", width, width, 3, stride // early
            yield f"{name}.third", width, 4 * width, 1, 1
            if not index:
                yield f"{name}.projection", channels, 4 * width, 1, stride
            channels = 4 * width


LAYERS = {name: rest for name, *rest in layers()}


def draw_weights():
    """Each block adds only a little, as after some training, so that rounding is not amplified."""
    weights = {}
    for name, (channels, filters, window, _) in LAYERS.items():
        weights[name] = torch.randn(filters, channels, window, window) / window / channels**0.5
    weights["classifier"] = torch.randn(CLASSES, 2048, 1, 1) / 2048**0.5
    weights["bias"] = torch.randn(CLASSES) / 10
    for name, (_, filters, _, _) in LAYERS.items():
        weights[f"{name}.gamma"] = (0.5 + torch.rand(filters)) * (0.2 if "third" in name else 1)
        weights[f"{name}.beta"] = torch.randn(filters) / 10
    return weights


def laid_out(name, tensor):
    """Channels last and padded."""
    if name in ("classifier", "bias"):
        tensor = torch.cat([tensor, tensor.new_zeros(PADDED - CLASSES, *tensor.shape[1:])])
    if tensor.dim() == 4:
        tensor = F.pad(tensor.permute(0, 2, 3, 1), (0, -tensor.shape[1] % 4))
    return tensor.detach().cpu().flatten().numpy()


class Rounded(torch.autograd.Function):
    """To fp16 and back, both ways, since PyTorch has no fp16 convolution for the CPU."""

    @staticmethod
    def forward(_, value):
        return value.half().to(value.dtype)

    @staticmethod
    def backward(_, gradient):
        return gradient.half().to(gradient.dtype)


def loss_of(weights, images, labels, rounded, moving):
    def unit(name, x):
        _, filters, window, stride = LAYERS[name]
        x = rounded(F.conv2d(x, rounded(weights[name]), stride=stride, padding=window // 2))
        known = moving.setdefault(name, (x.new_zeros(filters), x.new_ones(filters)))
        scale = weights[f"{name}.gamma"], weights[f"{name}.beta"]
        return F.batch_norm(x, *known, *scale, training=not CASE["forward_only"])

    x = rounded(F.max_pool2d(unit("stem", images).relu(), 3, 2, ceil_mode=True))
    for block in (name.removesuffix(".first") for name in LAYERS if name.endswith(".first")):
        inner = rounded(unit(f"{block}.first", x).relu())
        inner = rounded(unit(f"{block}.second", inner).relu())
        shortcut = unit(f"{block}.projection", x) if f"{block}.projection" in LAYERS else x
        x = rounded((unit(f"{block}.third", inner) + shortcut).relu())
    logits = F.conv2d(rounded(x.mean((2, 3), keepdim=True)), rounded(weights["classifier"]))
    return F.cross_entropy(rounded(logits).flatten(1) + weights["bias"], labels)


def train_in_pytorch(start, batches, steps, rounded):
    weights = {name: one.to(DEVICE, copy=True).requires_grad_() for name, one in start.items()}
    momentum = {"momentum": 0.9, "nesterov": True} if CASE["optimizer"] == "momentum" else {}
    optimiser = torch.optim.SGD(weights.values(), CASE["rate"], **momentum)
    decayed = [one for name, one in weights.items() if not name.endswith(("gamma", "beta"))]
    found = {"losses": []}
    for step in range(steps):
        optimiser.zero_grad()
        movings = [{} for _ in batches]
        loss = sum(
            loss_of(weights, images.to(DEVICE), labels.to(DEVICE), rounded, moving)
            for (images, labels), moving in zip(batches, movings, strict=True)
        ) / len(batches)
        if CASE["forward_only"]:
            return {"losses": [loss.item()]}
        (loss * LOSS_SCALE).backward()
        for one in weights.values():
            one.grad /= LOSS_SCALE
        if step == 0:
            found["gradients"] = [laid_out(name, one.grad.clone()) for name, one in weights.items()]
            found["moving"] = (
                torch.cat([torch.cat(one) for one in map(movings[0].get, LAYERS)]).cpu().numpy()
            )
        decay = 4e-5 * sum(one.square().sum() for one in decayed) / 2
        decay.backward()
        optimiser.step()
        found["losses"].append((loss + decay).item())
    return found


def train_ours(start, batches):
    np.concatenate([laid_out(*one) for one in start.items()]).tofile("weights")
    for rank, (images, labels) in enumerate(batches):
        laid_out("images", images).astype(STORED).tofile(f"images.{rank}")
        labels.int().numpy().tofile(f"labels.{rank}")
    Path("group").unlink(missing_ok=True)
    # NCCL allows two ranks on one card if it takes them for two hosts.
    ranks = [
        subprocess.Popen(
            [sys.argv[1], str(rank)],
            stdout=subprocess.PIPE,
            env=os.environ | {"NCCL_HOSTID": f"host{rank}", "NCCL_SOCKET_IFNAME": "lo"},
        )
        for rank in range(len(batches))
    ]
    answers = [json.loads(rank.communicate()[0]) for rank in ranks]
    flat = [np.fromfile("filter_gradients.0", STORED), np.fromfile("other_gradients.0", np.float32)]
    ends = np.cumsum([laid_out(*one).size for one in start.items()])[:-1]
    return {
        "fused": answers[0]["fused"],
        "folded": answers[0]["folded"],
        "losses": np.mean([answer["losses"] for answer in answers], axis=0).tolist(),
        "gradients": np.split(np.concatenate(flat) / LOSS_SCALE, ends),
        "moving": np.fromfile("moving.0", np.float32),
        "ranks_agree": len({Path(f"weights.{rank}").read_bytes() for rank in range(len(ranks))})
        == 1,
    }


def error(got, due):
    return float(np.linalg.norm(got - due) / np.linalg.norm(due))


def main():
    torch.manual_seed(1)
    start = draw_weights()
    shape = CASE["batch"], 3, CASE["side"], CASE["side"]
    batches = [
        ((127 + 60 * torch.randn(shape)).half().float(), torch.randint(1000, shape[:1]))
        for _ in range(CASE["ranks"])
    ]
    ours = train_ours(start, batches)
    true = train_in_pytorch(start, batches, CASE["steps"], lambda x: x)
    peer = train_in_pytorch(start, batches, 1, Rounded.apply) if CASE["fp16"] else true
    result = {name: ours[name] for name in ("fused", "folded", "ranks_agree")}
    result["losses"] = {"ours": ours["losses"], "true": true["losses"]}
    if not CASE["forward_only"]:
        result["moving_error"] = error(ours["moving"], true["moving"])
        result["gradient_errors"] = {
            name: {"ours": error(own, due), "peer": error(other, due)}
            for name, own, other, due in zip(
                start, ours["gradients"], peer["gradients"], true["gradients"], strict=True
            )
        }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
