"""The recorder and the verdicts on a real GPU, with PyTorch, JAX and CuPy."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.gpu, pytest.mark.modules("torch")]

WORKLOADS = Path(__file__).with_name("workloads.py")


def workload(gpuwhy, name, **options):
    return gpuwhy.profile(sys.executable, WORKLOADS, name, **options)


def findings(report):
    return {finding["id"] for finding in report["findings"]}


@pytest.mark.parametrize(
    ("case", "cause", "line"),
    [
        ("jpeg_loader", "input", "Image.open"),
        ("acquire_process_output", "host", "while time.perf_counter() < end"),
        ("tiny_kernels", "launch", "torch.tanh"),
        ("item_every_step", "sync", "loss.item()"),
        ("pageable_upload", "copy", "on_gpu.copy_"),
        ("empty_cache", "alloc", "torch.cuda.empty_cache()"),
        ("fp32_matmul", "gpu", None),
        ("healthy_resnet", "gpu", None),
        ("model_on_cpu", "unused", "model(batch)"),
    ],
)
def test_planted_bottleneck(gpuwhy, case, cause, line):
    report = gpuwhy.profile(sys.executable, gpuwhy.root / "benchmarks/cases/cases.py", case)
    first = report["locations"][0] if line else {"line": None}
    figures = {"case": case, "gpu": [device["name"] for device in report["devices"]]}
    figures |= {key: report[key] for key in ("verdict", "steps", "breakdown_ms", "uncaptured_ms")}
    print(json.dumps(figures | {"line": first["line"]}))
    assert report["verdict"]["cause"] == cause
    assert report["warnings"] == []
    assert report["failed_calls"] == []
    assert "shared_gpu" not in findings(report)
    if line:
        assert line in gpuwhy.source_at(report["locations"][0])
    assert ("tensor_cores" in findings(report)) == (case == "fp32_matmul")


@pytest.mark.parametrize(
    ("mode", "cause"), [("cpu", "unused"), ("gpu", "sync"), ("overlapped", "gpu")]
)
def test_example_with_static_cudart(gpuwhy, mode, cause):
    report = gpuwhy.profile(gpuwhy.build / "examples/pipeline", mode)
    assert report["verdict"]["cause"] == cause
    assert {row["name"] for row in report["ranges"]} == {"acquire", "process", "output"}
    if mode == "gpu":
        assert "cudaEventSynchronize" in gpuwhy.source_at(report["locations"][0])


@pytest.mark.modules("jax")
def test_jax(gpuwhy):
    report = workload(gpuwhy, "jax_sleep")
    assert report["verdict"]["cause"] == "host"
    assert "time.sleep" in gpuwhy.source_at(report["locations"][0])
    assert gpuwhy.what_if(report, "gpu:2x")["speedup"] > 1.03


@pytest.mark.modules("cupy")
def test_cupy_beside_another_process(gpuwhy):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, WORKLOADS, "hold_gpu"], **pipes) as other:
        other.stdout.readline()
        report = workload(gpuwhy, "cupy_tiny")
    assert report["verdict"]["cause"] == "launch"
    assert "cupy.fuse" in report["what_if"][0]["advice"]
    assert "shared_gpu" in findings(report)


def test_forked_loader_workers(gpuwhy):
    report = workload(gpuwhy, "forked_loader")
    assert report["verdict"]["cause"] == "input"
    assert "workers cannot keep up" in report["what_if"][0]["advice"]


def test_copies_hidden_on_a_second_stream(gpuwhy):
    assert workload(gpuwhy, "prefetch_stream")["verdict"]["cause"] == "gpu"


def test_cuda_graph(gpuwhy):
    report = workload(gpuwhy, "graph_replay")
    assert report["verdict"]["cause"] == "gpu"
    assert report["devices"][0]["operations"] >= 300 * 20
    assert "limit:bandwidth" in findings(report)


@pytest.mark.modules("transformers")
def test_text_generation(gpuwhy):
    report = workload(gpuwhy, "decoder")
    assert report["verdict"]["cause"] == "launch"
    assert 50 <= report["steps"]["count"] <= 60


@pytest.mark.modules("cupy")
def test_page_faults_in_managed_memory(gpuwhy):
    report = workload(gpuwhy, "page_faults")
    fix = next(row for row in report["what_if"] if row.get("rule") == "prefetch")
    seconds = [
        float(subprocess.check_output([sys.executable, WORKLOADS, name]))
        for name in ("page_faults", "prefetched")
    ]
    print(fix, seconds, gpuwhy.last.stdout)
    assert fix["speedup"] == pytest.approx(seconds[0] / seconds[1], rel=0.3)
    assert "prefetch" not in [row.get("rule") for row in workload(gpuwhy, "prefetched")["what_if"]]


def test_out_of_memory(gpuwhy):
    report = workload(gpuwhy, "out_of_memory", status=1)
    assert report["failed_calls"][0]["error"] == "out of memory"
    largest = report["devices"][0]["memory_at_failure"][0]
    assert largest["bytes"] == 8 << 30
    assert gpuwhy.source_at(largest["location"]).startswith("weights =")


@pytest.mark.modules("cupy")
def test_bad_device_number(gpuwhy):
    report = workload(gpuwhy, "bad_device", status=1)
    assert "invalid device number" in report["verdict"]["summary"]


@pytest.mark.modules("cupy")
def test_kernel_that_crashes(gpuwhy):
    report = workload(gpuwhy, "out_of_bounds", status=1)
    assert report["verdict"]["summary"].startswith("A kernel crashed: illegal memory access")
    assert "wild" in report["crash"]["suspects"]


def test_sigkill_with_a_deep_queue(gpuwhy):
    report = workload(gpuwhy, "killed", status=-9)
    assert report["verdict"]["cause"] == "gpu"
    assert report["run"]["wall_ms"] - report["trace_ms"] < 2500


def test_cleared_environment_is_not_an_unused_gpu(gpuwhy):
    example = gpuwhy.build / "examples/pipeline"
    report = gpuwhy.profile("env", "-u", "CUDA_INJECTION64_PATH", example, "gpu", "50")
    assert report["verdict"]["cause"] == "unknown"


def test_run_that_is_all_start_up(gpuwhy):
    assert workload(gpuwhy, "one_shot")["verdict"]["cause"] == "startup"


@pytest.mark.parametrize("flags", [["--sample"], ["--delay", "8", "--duration", "1"]])
def test_part_of_a_long_job(gpuwhy, flags):
    program = [sys.executable, WORKLOADS, "tiny_kernels_for_ten_seconds"]
    assert gpuwhy("profile", *flags, "-o", "run.gpuwhy", *program).returncode == 0
    report = gpuwhy.report("run.gpuwhy")
    assert (report["verdict"]["cause"], report["warnings"]) == ("launch", [])
    assert report["window_ms"] < 5000
    assert "torch.tanh" in gpuwhy.source_at(report["locations"][0])


def test_long_job_in_capture_windows(gpuwhy):
    report = workload(gpuwhy, "tiny_kernels_for_ten_seconds")
    assert (report["verdict"]["cause"], report["warnings"]) == ("launch", [])
    assert report["uncaptured_ms"] > 0
    assert "torch.tanh" in gpuwhy.source_at(report["locations"][0])


def test_long_job_in_cpp(gpuwhy):
    program = [gpuwhy.build / "examples/pipeline", "gpu", "4000"]
    assert gpuwhy("profile", "--sample", "-o", "run.gpuwhy", *program).returncode == 0
    report = gpuwhy.report("run.gpuwhy")
    assert (report["verdict"]["cause"], report["warnings"]) == ("sync", [])
    assert len(report["windows"]) >= 3
    assert "cudaEventSynchronize" in gpuwhy.source_at(report["locations"][0])


@pytest.mark.parametrize("program", ["threads", "captures_and_threads", "rare_graph", "training"])
@pytest.mark.modules("cupy")
def test_long_jobs_survive_sampling_on_a_crowded_gpu(gpuwhy, program):
    """A crowd leaves work in the queue whenever tracing is switched."""
    command = [sys.executable, WORKLOADS, f"{program}_for_ten_seconds"]
    crowd = [
        gpuwhy.start("profile", "--sample", "-o", f"{copy}.gpuwhy", *command) for copy in range(5)
    ]
    errors = [job.communicate(timeout=180)[1] for job in crowd]
    assert [job.returncode for job in crowd] == [0] * len(crowd), errors


@pytest.mark.parametrize("inside", [False, True])
def test_torchrun_with_a_slow_rank(gpuwhy, inside):
    place = ["--master-addr", "127.0.0.1", "--nproc-per-node", "2", "--no-python"]
    launcher = [sys.executable, "-m", "torch.distributed.run", *place]
    profile = [gpuwhy.path, "profile", "-o", "job/"]
    command = launcher + profile if inside else profile + launcher
    program = [sys.executable, WORKLOADS, "slow_second_rank"]
    subprocess.run(command + program, check=True, timeout=180, **gpuwhy.options())
    slow = gpuwhy.report("job")["ranks"]["straggler"]
    assert (slow["rank"], slow["cause"], slow["location"]["function"]) == (1, "input", "load_batch")
