"""--light, --steps and --range, and the step's time without tracing."""

import pytest

TWO_PHASES = """
    def load_batch():
        time.sleep(0.01)  # planted
    def evaluate():
        for _ in range(40):
            time.sleep(0.004)
            gpu.launch("score", 500)
            gpu.synchronize()
    gpu.start()
    for _ in range(150):
        load_batch()
        gpu.upload(1000)
        for name in "forward", "backward", "update":
            gpu.launch(name, 600)
        gpu.synchronize()
    evaluate()
"""

RANGES = """
    import ctypes
    nvtx = ctypes.CDLL("libfake_xla.so.1")
    nvtx.fakeRegister.restype = ctypes.c_void_p
    title = ctypes.c_void_p(nvtx.fakeRegister("größe, 1;2".encode()))
    enter, leave = (lambda: nvtx.fakePush(title)), nvtx.fakePop
    if "profiler" in sys.argv:
        enter, leave = gpu.driver.fakeProfilerStart, gpu.driver.fakeProfilerStop
    gpu.loop(5, "before")
    for turn in range(4):
        enter()
        gpu.loop(10, f"turn {turn}")
        leave()
    gpu.loop(5, "after")
"""


def profile(gpuwhy, flags, *command, **options):
    gpuwhy.last = gpuwhy("profile", "-o", "run.gpuwhy", *flags, *command, **options)
    assert gpuwhy.last.returncode == 0, gpuwhy.last.stderr
    return gpuwhy.report("run.gpuwhy")


def kernels(report):
    return {row["name"]: row["count"] for row in report["kernels"]}


class TestLight:
    @pytest.mark.parametrize(("flags", "describes"), [([], True), (["--light"], False)])
    def test_xla_is_spared_describing_its_operations(self, fake, flags, describes):
        program = """
            import ctypes
            ask = ctypes.CDLL("libfake_xla.so.1").fakeDescribesOperations
            ask.restype = ctypes.c_bool
            print(ask())
            gpu.loop(5)
        """
        profile(fake, flags, *fake.script(program))
        assert fake.last.stdout == f"{describes}\n"

    def test_it_finds_phases_steps_and_lines_with_no_kernel_traced(self, sensed):
        report = profile(sensed, ["--light", "--html", "page.html"], *sensed.script(TWO_PHASES))
        assert (report["detail"], report["verdict"]["cause"]) == ("light", "input")
        loops = {
            row["name"]: row["steps"]["count_in_run"] for row in report["phases"] if row["steps"]
        }
        assert loops == pytest.approx({"steps": 150, "evaluation": 40}, abs=3)
        assert report["steps"]["untraced_ms"] == report["steps"]["median_ms"] > 11.8
        assert sensed.source_at(report["locations"][0]).endswith("# planted")
        assert report["devices"][0]["operations"] == 150 * 4 + 40
        assert (report["kernels"], report["copies"]) == ([], [])
        assert [(row["id"], row["speedup"]) for row in report["what_if"]] == [("gpu:2x", None)]
        assert (report["devices"][0]["busy_ms"], report["warnings"]) == (None, [])
        assert "Coarse verdict" in sensed.last.stderr

    def test_without_nvml_it_gives_the_step_and_no_verdict(self, fake):
        report = profile(fake, ["--light"], *fake.script("gpu.loop(40)"))
        assert report["verdict"]["cause"] == "unknown"
        assert "A step takes" in report["verdict"]["summary"]

    def test_fast_launches_are_bounded_and_all_counted(self, sensed):
        program = """
            gpu.start()
            for _ in range(3000):
                for _ in range(100):
                    gpu.driver.fakeLaunch(b"tiny", 0)
                gpu.synchronize()
        """
        report = profile(sensed, ["--light"], *sensed.script(program))
        assert report["devices"][0]["operations"] == 300_000
        assert report["steps"]["count_in_run"] == pytest.approx(3000, rel=0.05)

    def test_it_needs_no_cupti(self, fake):
        program = fake.script("gpu.loop(20); print('cupti' in open('/proc/self/maps').read())")
        assert profile(fake, ["--light"], *program)["devices"][0]["operations"] == 20
        assert fake.last.stdout == "False\n"

    def test_a_program_that_is_linked_against_the_driver(self, fake):
        report = profile(fake, ["--light"], fake.build / "tests/driver_loop")
        assert report["devices"][0]["operations"] == 40

    def test_a_library_that_looks_the_driver_up_later_is_found(self, fake):
        program = """
            import ctypes
            library = ctypes.CDLL("libfake_call_table.so.1")
            ctypes.memset(library.fakeOtherData, 1, 32 << 20)
            gpu.start()
            time.sleep(0.7)
            table = ctypes.c_void_p.in_dll(library, "fakeCallTable")
            table.value = real = ctypes.cast(gpu.driver.cuLaunchKernel, ctypes.c_void_p).value
            end = time.monotonic() + 30
            while table.value == real and time.monotonic() < end:
                time.sleep(0.01)
            gpu.loop(20)
        """
        assert profile(fake, ["--light"], *fake.script(program))["devices"][0]["operations"] == 20

    def test_a_graph_is_one_launch(self, sensed):
        program = """
            gpu.start()
            for _ in range(50):
                time.sleep(0.01)
                gpu.driver.fakeLaunchGraph()
        """
        report = profile(sensed, ["--light"], *sensed.script(program))
        assert report["steps"]["count_in_run"] == pytest.approx(50, abs=2)

    def test_layers_after_a_graph_are_parts_of_its_step(self, sensed):
        program = """
            gpu.start()
            for _ in range(60):
                gpu.driver.fakeLaunchGraph()
                for _ in range(16):
                    gpu.upload(4, pinned=True)
                    for name in "scale", "shift", "add":
                        gpu.launch(name, 1)
        """
        report = profile(sensed, ["--light"], *sensed.script(program))
        assert report["steps"]["count_in_run"] == pytest.approx(60, abs=2)

    def test_a_host_that_runs_ahead_gets_the_gpus_step(self, sensed):
        sensed.is_busy(99)
        program = """
            gpu.start()
            for _ in range(60):
                for name in "forward", "backward":
                    gpu.launch(name, 10_000)
            gpu.synchronize()
        """
        report = profile(sensed, ["--light"], *sensed.script(program))
        assert report["verdict"]["cause"] == "gpu"
        assert report["steps"]["median_ms"] == pytest.approx(20, rel=0.1)

    def test_a_busy_gpu_is_not_called_unused_if_no_launch_was_seen(self, sensed):
        sensed.is_busy(99)
        report = profile(sensed, ["--light"], *sensed.script("gpu.start(); time.sleep(1.5)"))
        assert report["verdict"]["cause"] == "gpu"

    def test_diff_compares_its_steps_only_with_their_like(self, fake):
        profile(fake, ["--light"], *fake.script("gpu.loop(40)"))
        assert "no measurable change" in fake("diff", "run.gpuwhy", "run.gpuwhy").stdout
        fake("profile", "-o", "traced.gpuwhy", *fake.script("gpu.loop(40)"))
        refused = fake("diff", "run.gpuwhy", "traced.gpuwhy")
        assert (refused.returncode, "only one run was traced" in refused.stderr) == (2, True)

    def test_a_failed_call_is_reported(self, sensed):
        report = profile(sensed, ["--light"], *sensed.script("gpu.loop(9); gpu.allocate(1 << 40)"))
        assert [row["call"] for row in report["failed_calls"]] == ["cuMemAlloc"]

    def test_a_program_without_cuda_is_still_called_unused(self, fake):
        assert profile(fake, ["--light"], "true")["verdict"]["cause"] == "unused"


class TestSteps:
    def test_that_many_are_traced_once_the_loop_is_steady(self, fake):
        program = """
            gpu.start()
            while not os.path.exists("run.gpuwhy"):
                time.sleep(0.03)
                gpu.launch()
                gpu.synchronize()
        """
        report = profile(fake, ["--steps", "20"], *fake.script(program))
        assert (report["detail"], report["verdict"]["cause"]) == ("traced", "host")
        assert report["steps"]["count_in_run"] >= 20
        assert report["steps"]["untraced_ms"] >= 32
        assert report["warnings"] == []

    def test_a_program_that_ends_first_gets_the_light_report(self, sensed):
        report = profile(sensed, ["--steps", "20"], *sensed.script("gpu.loop(8)"))
        assert report["detail"] == "light"
        assert "Leave --steps out" in report["record_next"][0]


class TestRange:
    @pytest.mark.parametrize(
        ("name", "way"), [("größe, 1;2", "nvtx"), ("cudaProfilerApi", "profiler")]
    )
    @pytest.mark.parametrize(("flags", "turns"), [([], 1), (["--steps", "3"], 3)])
    def test_only_its_work_is_traced(self, fake, name, way, flags, turns):
        report = profile(fake, ["--range", name, *flags], *fake.script(RANGES), way)
        assert report["devices"][0]["operations"] == 10 * turns
        assert set(kernels(report)) <= {f"turn {turn}" for turn in range(turns)}
        assert (report["verdict"]["cause"], report["warnings"]) == ("host", [])

    def test_work_that_outlasts_it_is_waited_for(self, fake):
        program = """
            gpu.start()
            gpu.driver.fakeProfilerStart()
            for _ in range(12):
                gpu.launch("long", 100_000)
            gpu.driver.fakeProfilerStop()
            gpu.synchronize()
            time.sleep(0.2)
        """
        report = profile(fake, ["--range", "cudaProfilerApi"], *fake.script(program))
        assert (report["verdict"]["cause"], report["warnings"]) == ("gpu", [])
        assert kernels(report)["long"] >= 10

    def test_a_name_that_never_comes_is_named(self, fake):
        report = profile(fake, ["--range", "trian"], *fake.script(RANGES))
        assert report["detail"] == "light"
        assert '"trian"' in report["record_next"][0]


def test_the_cost_of_tracing_is_measured_in_the_same_run(fake):
    program = """
        gpu.start()
        while not os.path.exists("run.gpuwhy"):
            for _ in range(500):
                gpu.driver.fakeLaunch(b"tiny", 1)
            gpu.synchronize()
            time.sleep(0.001)
    """
    report = profile(fake, ["--steps", "20"], *fake.script(program), env={"FAKE_CUPTI": "slow"})
    steps = report["steps"]
    # Tracing makes each of the 500 launches 40 µs slower.
    assert steps["untraced_ms"] < steps["median_ms"] and steps["median_ms"] > 20
    assert "before it was traced" in fake.last.stderr


def test_a_program_that_ends_within_the_delay_has_no_verdict(sensed):
    report = profile(sensed, ["--delay", "3s"], *sensed.script("gpu.loop(5)"))
    assert (report["detail"], "--light" in sensed.last.stderr) == ("traced", False)


def test_a_run_that_is_traced_throughout_has_no_untraced_step(fake):
    assert fake.profile(*fake.script("gpu.loop()"))["steps"]["untraced_ms"] is None


@pytest.mark.parametrize(
    "flags",
    [["--steps", "0"], ["--range", ""], ["--light", "--full"], ["--steps", "2", "--duration", "3"]],
)
def test_bad_choices_stop_before_the_program_starts(gpuwhy, flags):
    done = gpuwhy("profile", *flags, "touch", "ran")
    assert (done.returncode, flags[0] in done.stderr) == (125, True)
    assert list(gpuwhy.folder.iterdir()) == []
