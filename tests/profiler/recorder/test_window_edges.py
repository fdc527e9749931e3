"""No recording mode may crash or hang a program, whatever it does as a window opens or closes."""

import os
import random
import subprocess
import time

import pytest

RUNS = int(os.environ.get("GPUWHY_STRESS_RUNS", "12"))
RUN_MS = 40
SECOND = 10**9


def run_under(fake, parts, plan, age, *arguments):
    recorder = str(fake.build / "lib/gpuwhy/libgpuwhy_recorder.so")
    variables = {
        "CUDA_INJECTION64_PATH": recorder,
        "NVTX_INJECTION64_PATH": recorder,
        "GPUWHY_PARTS": str(parts),
        "GPUWHY_PLAN": f"{time.time_ns() - int(age * SECOND)},{plan}"
        + ("" if ";" in plan else ",0;"),
    }
    command = [fake.build / "tests/window_edges", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=30, **fake.options(variables))


def test_the_recorder_understands_these_plans(fake):
    """It would take any other text to mean tracing throughout, and no edge would be tested."""
    assert run_under(fake, fake.folder, f"0,{SECOND},0", 5, RUN_MS, 0).returncode == 0
    assert list(fake.folder.glob("*.part")) == []


# A plan is its delay, duration and mode, and perhaps its steps and range.
# Its edges are in seconds from the launch.
@pytest.mark.parametrize(
    ("plan", "edges"),
    [
        pytest.param("0,0,0", [2], id="default"),
        pytest.param("0,0,2", [2], id="full"),
        pytest.param("0,0,1", [1, 2], id="sample"),
        pytest.param(f"{SECOND},0,0", [1], id="delay"),
        pytest.param(f"0,{SECOND},0", [1], id="duration"),
        pytest.param(f"{SECOND},{SECOND // 100},0", [1], id="delay-and-duration"),
        pytest.param(f"0,{SECOND},4", [1], id="light"),
        pytest.param("0,0,4,3;work", [0.1], id="range"),
    ],
)
def test_threads_forks_and_graphs_at_a_windows_edge(fake, plan, edges):
    parts = fake.folder / "run.gpuwhy.parts"
    (parts / "stacks").mkdir(parents=True)
    # A recording that is already large gives each process a small first window, which soon closes.
    (parts / "tally").write_bytes(bytes(1 << 14))
    chance = random.Random(plan)
    for run in range(RUNS):
        age = chance.choice(edges) - chance.uniform(0, RUN_MS / 1000)
        # The recorder lets go of CUPTI 0.75 s after a plan ends, so some runs last that long.
        length = RUN_MS + (760 if run % 12 == 0 and plan.split(",")[1] != "0" else 0)
        if run == 0:
            # On a busy machine the others may start after the plan has ended, and record nothing.
            age, length = 0, length + 1000 * min(edges)
        done = run_under(fake, parts, plan, age, length, run)
        assert (done.returncode, done.stdout) == (0, "finished\n"), (run, done.stderr)
        for raw in (parts / "stacks").iterdir():
            raw.unlink()
    assert fake.report(parts)["run"]["cuda_processes"] > 0


def test_a_thread_may_first_use_cuda_between_sampled_windows(fake):
    program = """
        import threading

        gpu.start()
        start = time.monotonic()
        threading.Timer(1.5, gpu.driver.fakeLoadModule, [900]).start()
        while time.monotonic() - start < 2.6:
            for _ in range(100):
                gpu.launch("tiny", 1)
            gpu.synchronize()
        print("finished")
    """
    done = fake("profile", "--sample", "-o", "run.gpuwhy", *fake.script(program))
    assert (done.returncode, done.stdout) == (0, "finished\n")
