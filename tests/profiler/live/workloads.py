"""Programs for a real GPU, beyond benchmarks/cases. Run one with `python3 workloads.py NAME`."""

import os
import signal
import sys
import time


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def jax_sleep():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import jax.numpy as jnp

    step = jax.jit(lambda x: jnp.tanh(x @ x))
    x = jnp.ones((8192, 8192), jnp.bfloat16)
    for _ in range(100):
        time.sleep(0.008)
        x = step(x).block_until_ready()


def cupy_tiny():
    import cupy

    x = cupy.ones(1000)
    for _ in range(100):
        for _ in range(100):
            x = cupy.tanh(x * 0.5 + 1)
        float(x.sum())


def small_network():
    import torch

    model = torch.nn.Sequential(*[torch.nn.Linear(4096, 4096) for _ in range(4)]).cuda()
    optimizer = torch.optim.Adam(model.parameters())

    def train(batch):
        with torch.cuda.nvtx.range("forward"):
            loss = model(batch).square().mean()
        with torch.cuda.nvtx.range("backward"):
            optimizer.zero_grad()
            loss.backward()
        optimizer.step()
        return loss

    return train


def forked_loader():
    import torch

    class Slow(torch.utils.data.Dataset):
        def __len__(self):
            return 64 * 30

        def __getitem__(self, index):
            spin(0.001)
            return torch.ones(4096)

    train = small_network()
    loader = torch.utils.data.DataLoader(
        Slow(), 64, num_workers=2, pin_memory=True, multiprocessing_context="fork"
    )
    for _ in range(2):
        for batch in loader:
            train(batch.cuda(non_blocking=True)).item()


def prefetch_stream():
    """Healthy: uploads hide under compute on a second stream."""
    import torch

    train = small_network()
    source = torch.ones(4096, 4096).pin_memory()
    side = torch.cuda.Stream()
    batch = source.cuda()
    for _ in range(40):
        with torch.cuda.stream(side):
            coming = source.cuda(non_blocking=True)
        train(batch)
        torch.cuda.current_stream().wait_stream(side)
        coming.record_stream(torch.cuda.current_stream())
        batch = coming
    torch.cuda.synchronize()


def decoder():
    import torch
    import transformers

    model = (
        transformers.GPT2LMHeadModel(transformers.GPT2Config(attn_implementation="eager"))
        .cuda()
        .half()
        .eval()
    )
    prompt = torch.ones(1, 16, dtype=torch.long, device="cuda")
    model.generate(prompt, min_new_tokens=60, max_new_tokens=60, pad_token_id=0)


def out_of_memory():
    import torch

    weights = torch.empty(8 << 30, dtype=torch.uint8, device="cuda")
    cache = [torch.zeros(1 << 30, dtype=torch.uint8, device="cuda") for _ in range(3)]
    print(len(weights), len(cache), torch.empty(1 << 40, dtype=torch.uint8, device="cuda"))


def out_of_bounds():
    import cupy

    source = 'extern "C" __global__ void wild(float* x) { x[1LL << 40] = 1; }'
    values = cupy.ones(4, dtype=cupy.float32)
    cupy.RawKernel(source, "wild")((1,), (1,), (values,))
    cupy.cuda.runtime.deviceSynchronize()


def bad_device():
    import cupy

    cupy.cuda.runtime.setDevice(7)


def killed():
    """Keeps about a second of work queued, then dies without warning."""
    import torch

    x = torch.ones(8192, 8192, device="cuda")
    for _ in range(4):
        for _ in range(50):
            x @ x
        done = torch.cuda.Event()
        done.record()
        for _ in range(5):
            x @ x
        done.synchronize()
    os.kill(os.getpid(), signal.SIGKILL)


def graph_replay():
    import torch

    x = torch.ones(1 << 26, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(20):
            x.mul_(1.0001)
    for _ in range(300):
        graph.replay()
    torch.cuda.synchronize()


def steady_matmuls():
    import torch

    x = torch.ones(8192, 8192, device="cuda")
    for turn in range(20_000):
        (x @ x)[0, 0].item()
        if turn == 100:
            print("warm", flush=True)


def hold_gpu():
    import cupy

    held = cupy.ones(1000)
    print(held.size, flush=True)
    sys.stdin.read()


def tiny_kernels_for_ten_seconds():
    import torch

    x = torch.ones(1000, device="cuda")
    end = time.monotonic() + 10
    while time.monotonic() < end:
        for _ in range(200):
            x = torch.tanh(x * 0.5 + 1)


def training_for_ten_seconds():
    """Launches from autograd's thread too, while other threads pin memory and fork."""
    import torch

    model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(20)]).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = torch.utils.data.DataLoader(torch.randn(3200, 64), 32, num_workers=1, pin_memory=True)
    end = time.monotonic() + 10
    while time.monotonic() < end:
        for batch in batches:
            optimizer.zero_grad()
            loss = model(batch.cuda(non_blocking=True)).square().mean()
            loss.backward()
            optimizer.step()
        assert loss.item() < 1


def captures_and_threads_for_ten_seconds():
    """Gives CUPTI every chance to spoil a capture or a launch as it comes and goes."""
    from concurrent.futures import ThreadPoolExecutor

    import torch

    def count(_):
        x = torch.zeros(1000, device="cuda")
        for _ in range(200):
            x += 1
        return x[0].item()

    x = torch.zeros(1000, device="cuda")
    graphs = []
    end = time.monotonic() + 10
    with ThreadPoolExecutor(4) as threads:
        while time.monotonic() < end:
            assert set(threads.map(count, range(4))) == {200}
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[-1]):
                for _ in range(200):
                    x += 1
            x.zero_()
            graphs[0].replay()
            graphs[-1].replay()
            assert x[0].item() == 400


def rare_graph_for_ten_seconds():
    """The graph may be made while CUPTI is away, and be idle while CUPTI comes and goes."""
    import torch

    x = torch.zeros(1000, device="cuda")
    graph = None
    for _ in range(4):
        end = time.monotonic() + 2.5
        while time.monotonic() < end:
            x += 1
        if graph is None:
            graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            with torch.cuda.stream(side):
                graph.capture_begin()
                x += 1
                graph.capture_end()
        x.zero_()
        graph.replay()
        assert x[0].item() == 1


def threads_for_ten_seconds():
    """CuPy launches without Python's lock, so some thread is always inside CUDA."""
    from concurrent.futures import ThreadPoolExecutor

    import cupy

    def count(_):
        x = cupy.zeros(1000)
        turns = 0
        while time.monotonic() < end:
            x += 1
            turns += 1
            if turns % 50 == 0:
                assert float(x[0]) == turns

    end = time.monotonic() + 10
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, range(4)))


def slow_second_rank():
    import torch

    def load_batch():
        time.sleep(0.04 if torch.distributed.get_rank() == 1 else 0.002)
        return torch.ones(256, 1024)

    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1024, 256).cuda())
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        model(load_batch().cuda()).square().mean().backward()
        optimizer.step()
    torch.distributed.destroy_process_group()


def page_faults(prefetch=False):
    import ctypes

    import cupy
    from cupy.cuda import runtime

    size = 64 << 20
    memory = cupy.cuda.malloc_managed(size)
    values = cupy.ndarray(size // 4, "float32", memory)
    for step in range(45):
        if step == 5:
            start = time.perf_counter()
        ctypes.memset(memory.ptr, 0, size)
        if prefetch:
            runtime.memPrefetchAsync(memory.ptr, size, 0, 0)
        values += 1
        runtime.deviceSynchronize()
    print((time.perf_counter() - start) / 40)


def prefetched():
    page_faults(prefetch=True)


def one_shot():
    import torch

    print(torch.ones(100, 100, device="cuda").sum().item())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
