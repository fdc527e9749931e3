"""`gpuwhy bench resnet50` beside torch.compile: v1.5, fp16, momentum. Needs a GPU."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch
import torchvision

WARM_UP = 10


def show(name: str, images_per_second: float, first_step: float, memory_bytes: int) -> None:
    memory = f"{memory_bytes / 2**30:.2f} GiB"
    print(f"{name:22}{images_per_second:7.0f} images/s  first step {first_step:5.1f} s  {memory}")


def run_ours(gpuwhy: str, batch: int, steps: int) -> float:
    flags = ["--json", "--model=resnet50_v1.5", "--use_fp16", "--optimizer=momentum"]
    command = [
        gpuwhy,
        "bench",
        "resnet50",
        *flags,
        f"--batch_size={batch}",
        f"--num_batches={steps}",
    ]
    with tempfile.TemporaryDirectory() as cache:
        for name in ["gpuwhy, tuning", "gpuwhy, from its cache"]:
            output = subprocess.check_output(command, env=os.environ | {"XDG_CACHE_HOME": cache})
            run = json.loads(output)
            show(name, run["images_per_second"], run["first_step_seconds"], run["memory_bytes"])
    return float(run["images_per_second"])


def run_pytorch(batch: int, steps: int) -> float:
    began = time.monotonic()
    torch.backends.cudnn.benchmark = True
    layout = {"device": "cuda", "memory_format": torch.channels_last}
    network = torchvision.models.resnet50().to(**layout)
    model = torch.compile(network, mode="reduce-overhead")
    optimiser = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9, fused=True)
    scaler = torch.amp.GradScaler()
    images = torch.randn(batch, 3, 224, 224).to(**layout)
    labels = torch.randint(1000, (batch,), device="cuda")

    def seconds_for(count: int) -> float:
        start = time.monotonic()
        for _ in range(count):
            optimiser.zero_grad()
            with torch.autocast("cuda", torch.float16):
                loss = torch.nn.functional.cross_entropy(model(images), labels)
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
        torch.cuda.synchronize()
        return time.monotonic() - start

    seconds_for(1)
    first_step = time.monotonic() - began
    seconds_for(WARM_UP)
    rate = batch * steps / seconds_for(steps)
    show("torch.compile", rate, first_step, torch.cuda.max_memory_allocated())
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=Path(__file__).parent.parent / "build/bin/gpuwhy")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    ours = run_ours(str(options.gpuwhy), options.batch, options.steps)
    print(f"ratio {ours / run_pytorch(options.batch, options.steps):.3f}")


if __name__ == "__main__":
    main()
