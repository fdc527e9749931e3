"""Writes traces in the form of PyTorch's profiler, of any size, whose right answer is known."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
    "at::detail::Array<char*, 3> >(int, at::native::CUDAFunctor_add<float>, char*)"
)
COLLECTIVE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
LAUNCH_US = 10
KERNEL_US = 50


@dataclass(frozen=True)
class Job:
    """Each step loads a batch, runs kernels, reduces across any other ranks, and waits."""

    steps: int
    kernels: int = 100
    load_us: int = 1000
    ranks: int = 1
    reduce_us: int = 500
    slow_rank: int | None = None
    slow_load_us: int = 0

    def load_time(self, rank: int) -> int:
        return self.slow_load_us if rank == self.slow_rank else self.load_us

    @property
    def step_us(self) -> int:
        slowest = max(self.load_us, self.load_time(self.slow_rank or 0))
        reducing = self.reduce_us if self.ranks > 1 else 0
        return slowest + LAUNCH_US + self.kernels * KERNEL_US + reducing + LAUNCH_US


def host_event(category: str, name: str, start: int, length: int, arguments: str = "") -> str:
    return (
        f'  {{\n    "ph": "X", "cat": "{category}", "name": "{name}", "pid": 4037, "tid": 4037,\n'
        f'    "ts": {start}.125, "dur": {length}.000,\n    "args": {{\n'
        f'      "External id": 41506{arguments}\n    }}\n  }},\n'
    )


def launched(name: str, number: int, launch: int, start: int, length: int) -> str:
    return host_event(
        "cuda_runtime", "cudaLaunchKernel", launch, 5, f', "cbid": 211, "correlation": {number}'
    ) + (
        f'  {{\n    "ph": "X", "cat": "kernel", "name": "{name}", "pid": 0, "tid": 7,\n'
        f'    "ts": {start}.125, "dur": {length}.000,\n    "args": {{\n'
        f'      "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": {number},\n'
        '      "registers per thread": 22, "shared memory": 0, "blocks per SM": 7.757576,\n'
        '      "grid": [1024, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 48\n'
        "    }\n  },\n"
        f'  {{\n    "ph": "f", "id": {number}, "pid": 0, "tid": 7, "ts": {start}.125,\n'
        '    "cat": "ac2g", "name": "ac2g", "bp": "e"\n  },\n'
    )


def events(job: Job, rank: int) -> Iterator[str]:
    # Every host has its own clock.
    starts = [7_355_598_048_780 + rank * 977_777 + step * job.step_us for step in range(job.steps)]
    load = job.load_time(rank)
    for step, start in enumerate(starts):
        yield host_event("user_annotation", f"ProfilerStep#{step}", start, job.step_us)
        yield host_event("python_function", "train.py(41): load_batch", start, load)
        for i in range(job.kernels):
            yield host_event("cpu_op", "aten::add", start + load + i * LAUNCH_US, LAUNCH_US - 2)
    for step, start in enumerate(starts):
        first = step * (job.kernels + 2) + 1
        launch, run, done = start + load + 1, start + load + LAUNCH_US, start + job.step_us
        for i in range(job.kernels):
            yield launched(KERNEL, first + i, launch, run, KERNEL_US)
            launch, run = launch + LAUNCH_US, run + KERNEL_US
        if job.ranks > 1:
            yield launched(COLLECTIVE, first + job.kernels, launch, run, done - LAUNCH_US - run)
        wait = launch + LAUNCH_US
        yield host_event("cuda_runtime", "cudaDeviceSynchronize", wait, done - 5 - wait)


def write_trace(path: Path, job: Job, rank: int = 0) -> Path:
    with path.open("w") as file:
        file.write('{\n  "deviceProperties": [{"id": 0, "name": "Tesla T4", "numSms": 40}],\n')
        if job.ranks > 1:
            file.write(f'  "distributedInfo": {{"rank": {rank}, "world_size": {job.ranks}}},\n')
        file.write('  "traceEvents": [\n')
        file.writelines(events(job, rank))
        file.write('  {"name": "Record Window End", "ph": "i", "ts": 0}\n  ]\n}\n')
    return path


def write_ranks(folder: Path, job: Job) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for rank in range(job.ranks):
        write_trace(folder / f"node{rank // 8}_{9000 - rank}.pt.trace.json", job, rank)
    return folder
