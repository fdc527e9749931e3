"""Jobs for a real GPU that run until a file named "stop" appears, and check their own results."""

import os
import sys
import threading
import time


def run(step):
    first = step()
    print("ready", flush=True)
    is_right = True
    while not os.path.exists("stop"):
        is_right &= step() == first
    print("right" if is_right else "wrong")


def tiny_kernels(x):
    for _ in range(200):
        x = (x * 0.5 + 1).tanh()
    return x.sum()


def pytorch():
    import torch

    x = torch.ones(1000, device="cuda")
    run(lambda: tiny_kernels(x).item())


def ranks():
    import torch

    torch.distributed.init_process_group("gloo")
    x = torch.ones(1000, device="cuda")

    def load_batch():
        time.sleep(0.04 if torch.distributed.get_rank() == 1 else 0.002)

    os.write(1, b"ready\n")
    stops = torch.zeros(1)
    while not stops:
        load_batch()
        (x * 2).sum().item()
        stops += os.path.exists("stop")
        torch.distributed.all_reduce(stops)
    torch.distributed.destroy_process_group()
    os.write(1, b"right\n")


def late_phase():
    """Matmuls that come and go between two of the planned capture windows, 8 s apart."""
    start = time.monotonic()
    import torch

    x = torch.ones(1000, device="cuda")
    square = torch.ones(4096, 4096, device="cuda")

    def until(age, step):
        while time.monotonic() - start < age:
            step().item()

    window = 8 * ((time.monotonic() - start + 10) // 8)
    until(window + 2, lambda: tiny_kernels(x))
    until(window + 6, lambda: (square @ square).sum())


def graphs_and_threads():
    import torch

    x = torch.ones(1000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total = tiny_kernels(x)

    def launch_beside():
        with torch.cuda.stream(torch.cuda.Stream()):
            while not os.path.exists("stop"):
                tiny_kernels(x).item()

    for _ in range(2):
        threading.Thread(target=launch_beside).start()
    run(lambda: graph.replay() or total.item())


def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax.numpy as jnp
    from jax import jit

    step = jit(lambda x: jnp.tanh(x @ x).sum())
    x = jnp.ones((16384, 16384), jnp.bfloat16)
    run(lambda: float(step(x)))


def cupy():
    import cupy

    x = cupy.ones((4096, 4096), "float32")
    run(lambda: float((x @ x).sum()))


def libraries():
    """Kernels of PyTorch's own, of cuDNN and of cuBLAS."""
    import torch

    x = torch.ones(8, 64, 32, 32, device="cuda")
    weight = torch.ones(64, 64, 3, 3, device="cuda")
    for _ in range(3000):
        y = torch.conv2d(x, weight, padding=1).relu().flatten(1)
        (y @ y.T).sum().item()
        time.sleep(0.001)


def own_pytorch_profiler():
    import torch

    x = torch.ones(1000, device="cuda")
    for _ in range(100):
        tiny_kernels(x).item()
    with torch.profiler.profile() as own:
        for _ in range(10):
            tiny_kernels(x).item()
    own.export_chrome_trace("own.json")


def own_jax_profiler():
    import jax.numpy as jnp
    from jax import jit, profiler

    step = jit(lambda x: jnp.tanh(x @ x))
    x = jnp.ones((4096, 4096), jnp.bfloat16)
    for _ in range(100):
        step(x).block_until_ready()
    with profiler.trace("own"):
        for _ in range(10):
            step(x).block_until_ready()


def block():
    import gpuwhy
    import torch

    x = torch.ones(1000, device="cuda")
    for _ in range(2):
        with gpuwhy.profile() as report:
            for _ in range(100):
                tiny_kernels(x).item()
        print(report.cause, report.data["devices"][0]["operations"])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
