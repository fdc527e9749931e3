"""The recorder inside real processes, against the fake driver and CUPTI."""

import json
import shutil
import subprocess

import pytest


def operations(report):
    return sum(device["operations"] for device in report["devices"])


def warned(report, text):
    return any(text in warning for warning in report["warnings"])


# It queues ahead, since a busy host wakes late enough from each wait to leave the GPU idle.
FAULTS = """
    gpu.start()
    gpu.driver.fakeMallocManaged()
    for _ in range(30):
        gpu.driver.fakeLaunchWithFaults(2000, 10 << 20)
    gpu.synchronize()
"""


def test_page_faults_in_managed_memory_are_priced(fake):
    report = fake.profile(*fake.script(FAULTS))
    assert (report["verdict"]["cause"], report["warnings"]) == ("gpu", [])
    fix = report["what_if"][0]
    # The 8 ms of faults become under 1 ms at the link's rate.
    saved = report["steps"]["mean_ms"] * (1 - 1 / fix["speedup"])
    assert (fix["rule"], saved) == ("prefetch", pytest.approx(7.1, abs=0.5))


def test_the_hosts_own_page_faults_are_host_work(fake):
    program = """
        gpu.start()
        gpu.driver.fakeMallocManaged()
        for _ in range(30):
            gpu.driver.fakeTouchManaged(20_000, 4 << 20)  # planted
            gpu.driver.fakePrefetch(4 << 20)
            gpu.launch()
            gpu.synchronize()
    """
    report = fake.profile(*fake.script(program))
    assert (report["verdict"]["cause"], report["warnings"]) == ("host", [])
    assert fake.source_at(report["locations"][0]).endswith("# planted")
    assert {"prefetch", "fewer-syncs"}.isdisjoint(row.get("rule") for row in report["what_if"])


def test_a_driver_that_cannot_report_page_faults_is_named(fake):
    report = fake.profile(*fake.script(FAULTS), env={"FAKE_CUPTI": "no_faults"})
    assert "managed memory" in report["warnings"][0]


def test_records_and_reports(fake):
    report = fake.profile(*fake.script("gpu.loop(20); gpu.upload(1 << 20); gpu.allocate(1 << 30)"))
    assert report["verdict"]["cause"] == "host"
    assert report["warnings"] == []
    device = report["devices"][0]
    assert (device["name"], device["operations"]) == ("Tesla T4", 21)
    assert device["busy_ms"] == pytest.approx(40.35, abs=0.01)
    assert device["peak_memory_bytes"] == 1 << 30
    assert fake.last.stdout == ""
    assert fake("report", "run.gpuwhy").stdout in fake.last.stderr
    assert sorted(path.name for path in fake.folder.iterdir()) == ["program.py", "run.gpuwhy"]


def test_many_events_arrive_whole_and_small(fake):
    report = fake.profile(*fake.script("gpu.start()\nfor _ in range(50_000): gpu.launch('k', 1)"))
    assert operations(report) == 50_000
    assert (fake.folder / "run.gpuwhy").stat().st_size < 20 * 100_000


def test_nvtx_ranges(fake):
    report = fake.profile(fake.build / "tests/native_loop_O2", "spin")
    ranges = {row["name"]: row for row in report["ranges"]}
    assert ranges["prepare"]["gpu_ms"] == 0
    assert ranges["prepare"]["cpu_ms"] >= 12 * (ranges["prepare"]["count"] - 2)
    assert ranges["größe"]["gpu_ms"] == pytest.approx(2 * ranges["größe"]["count"])


def test_child_processes_end_up_in_one_file(fake):
    python, path = fake.script("os.chdir('/'); gpu.loop(10)")
    report = fake.profile("sh", "-c", f"{python} {path} & {python} {path}; wait")
    assert report["run"]["cuda_processes"] == 2
    assert operations(report) == 20


def test_forking_neither_hangs_nor_repeats_events(fake):
    program = """
        gpu.start()
        for _ in range(30):
            gpu.launch()
            if os.fork() == 0:
                sys.exit(0)
            assert os.wait()[1] == 0
    """
    report = fake.profile(*fake.script(program))
    assert (operations(report), report["warnings"]) == (30, [])


def test_a_child_forked_before_cuda_starts_is_recorded(fake):
    report = fake.profile(*fake.script("os.wait() if os.fork() else gpu.loop(10)"))
    assert operations(report) == 10


def test_closing_every_descriptor_loses_nothing(fake):
    program = "gpu.loop(5); os.closerange(3, 999); own = open('own', 'w'); gpu.loop(40)"
    assert operations(fake.profile(*fake.script(program))) == 45
    assert (fake.folder / "own").read_bytes() == b""


@pytest.mark.parametrize(
    ("ending", "status"),
    [("os._exit(3)", 3), ("os.kill(os.getpid(), 9)", -9), ("os.kill(os.getpid(), 11)", -11)],
)
def test_a_sudden_end_keeps_what_came_before(fake, ending, status):
    report = fake.profile(*fake.script(f"gpu.loop(30); time.sleep(1); {ending}"), status=status)
    assert operations(report) == 30
    assert warned(report, "did not close")


def test_parts_open_when_gpuwhy_is_killed(fake):
    program = "gpu.loop(20); os.kill(os.getppid(), 9)"
    fake("profile", "-o", "run.gpuwhy", *fake.script(program))
    for name in ("run.gpuwhy", "run.gpuwhy.parts"):
        report = fake.report(name)
        assert operations(report) == 20
        assert warned(report, "no end")
    again = fake("profile", "-f", "-o", "run.gpuwhy", "true")
    assert again.returncode == 125
    assert "cut short" in again.stderr


def test_failed_calls_and_what_held_the_memory(fake):
    program = """
        gpu.start()
        gpu.allocate(10 << 30)  # weights
        for _ in range(7):
            gpu.allocate(1 << 30)  # cache
        gpu.set_device(5)
    """
    report = fake.profile(*fake.script(program))
    failures = {row["call"]: row for row in report["failed_calls"]}
    assert failures["cudaMalloc"]["error"] == "out of memory"
    assert failures["cudaSetDevice"]["error"] == "invalid device number"
    held = [
        (fake.source_at(row["location"]).split("# ")[1], row["bytes"] >> 30)
        for row in report["devices"][0]["memory_at_failure"]
    ]
    assert held == [("weights", 10), ("cache", 6)]


def test_dropped_events_are_counted(fake):
    program = "gpu.loop(5)\nfor _ in range(7): gpu.upload(64)"
    report = fake.profile(*fake.script(program), env={"FAKE_CUPTI": "drops"})
    assert warned(report, "dropped 7 events")


def test_a_full_disk_lets_the_program_run_on(fake):
    program = """
        import resource
        gpu.loop(20)
        time.sleep(0.6)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        gpu.loop(60)
        print("finished")
    """
    report = fake.profile(*fake.script(program))
    assert fake.last.stdout == "finished\n"
    assert "cannot write the recording" in fake.last.stderr
    assert 20 <= operations(report) < 80


@pytest.mark.unsanitized("TSan writes a file as it starts")
def test_a_disk_that_is_full_from_the_start(fake):
    python, path = fake.script("gpu.loop(3); print('finished'); sys.exit(4)")
    line = f"ulimit -f 0; exec {fake.path} profile {python} -B {path}"
    done = subprocess.run(line, shell=True, capture_output=True, **fake.options())
    assert (done.returncode, done.stdout) == (4, "finished\n")
    assert "runs unrecorded" in done.stderr


class TestUnused:
    @pytest.mark.no_gpu
    def test_without_a_driver(self, gpuwhy):
        verdict = gpuwhy.profile("true")["verdict"]
        assert verdict["cause"] == "unused"
        assert "no NVIDIA driver" in verdict["summary"]

    @pytest.mark.parametrize(
        ("program", "env", "reason"),
        [
            ("pass", {}, "never started CUDA"),
            ("gpu.start(); gpu.allocate(64)", {}, "launched no kernel"),
            ("gpu.start()", {"CUDA_VISIBLE_DEVICES": ""}, "hides every GPU"),
        ],
    )
    def test_gives_the_reason(self, fake, program, env, reason):
        report = fake.profile(*fake.script(program), env=env)
        assert report["verdict"]["cause"] == "unused"
        assert reason in report["verdict"]["summary"]
        assert fake.what_if(report, "gpu:2x")["speedup"] == 1


class TestRecorderThatCannotSee:
    @pytest.mark.parametrize(
        ("env", "reason"),
        [
            ({"FAKE_CUPTI": "taken"}, "another profiler"),
            ({"FAKE_CUPTI": "refuses"}, "CUPTI_ERROR_NOT_INITIALIZED"),
            ({"GPUWHY_CUPTI": "/missing/libcupti.so"}, "pip install"),
            ({"CUDA_INJECTION64_PATH": "/other/tool.so"}, "another profiler"),
        ],
    )
    def test_is_not_an_unused_gpu(self, fake, env, reason):
        verdict = fake.profile(*fake.script("gpu.loop(3); print('ran')"), env=env)["verdict"]
        assert fake.last.stdout == "ran\n"
        assert verdict["cause"] == "unknown"
        assert reason in verdict["summary"]

    @pytest.mark.parametrize("uses_nvtx", [False, True])
    def test_cleared_environment(self, fake, uses_nvtx):
        device = fake.folder / "nvidia-uvm"
        device.touch()
        command = (
            [fake.build / "tests/native_loop_O2"] if uses_nvtx else fake.script("gpu.loop(60)")
        )
        cleared = ["env", "-u", "CUDA_INJECTION64_PATH", *command]
        verdict = fake.profile(*cleared, env={"FAKE_DEVICE_NODE": str(device)})["verdict"]
        assert verdict["cause"] == "unknown"
        assert "without the recorder" in verdict["summary"]

    def test_work_handed_to_a_container(self, gpuwhy):
        shutil.copy("/bin/true", gpuwhy.folder / "docker")
        assert gpuwhy.profile("./docker")["verdict"]["cause"] == "unknown"

    def test_buffers_taken_over_mid_run(self, fake):
        program = """
            import ctypes
            gpu.loop(30)
            ctypes.CDLL("libcupti.so.13").fakeStealBuffers()
            gpu.loop(60)
        """
        report = fake.profile(*fake.script(program))
        assert warned(report, "took CUPTI over")
        assert report["steps"]["count"] == pytest.approx(29, abs=1)
        # This one takes its calls from callbacks, which go on.
        fake.environment["LD_LIBRARY_PATH"] = (
            f"{fake.build}/fakes/driver:{fake.build}/fakes/cupti12"
        )
        report = fake.profile(*fake.script(program.replace("so.13", "so.12")))
        assert warned(report, "took CUPTI over")
        assert report["steps"]["count"] == pytest.approx(29, abs=1)


class TestFindingCupti:
    def test_none_newer_than_the_driver(self, fake):
        fakes = fake.build / "fakes"
        env = {
            "FAKE_DRIVER_VERSION": "12040",
            "LD_LIBRARY_PATH": f"{fakes}/driver:{fakes}/cupti13:{fakes}/cupti12",
        }
        program = "gpu.loop(10); print(open('/proc/self/maps').read())"
        assert operations(fake.profile(*fake.script(program), env=env)) == 10
        assert "libcupti.so.12" in fake.last.stdout
        assert "libcupti.so.13" not in fake.last.stdout

    @pytest.mark.parametrize(("major", "package"), [(12, "cuda_cupti"), (13, "cu13")])
    def test_the_programs_own_from_pip(self, fake, major, package):
        site = fake.folder / "my env/site-packages"
        own = site / f"nvidia/{package}/lib/libcupti.so.{major}"
        own.parent.mkdir(parents=True)
        shutil.copy(fake.build / f"fakes/cupti{major}/libcupti.so.{major}", own)
        shutil.copy(fake.build / "fakes/driver/libnvidia-ml.so.1", site / "framework.so")
        program = f"""
            import ctypes
            ctypes.CDLL("{site}/framework.so")
            gpu.loop(10)
            print(open("/proc/self/maps").read())
        """
        assert operations(fake.profile(*fake.script(program))) == 10
        assert str(own) in fake.last.stdout


def with_sensors(fake, **changes):
    card = {"uuid": "GPU-abababab-abab-abab-abab-abababababab", "power": 60_000, "reasons": 0}
    (fake.folder / "machine.json").write_text(json.dumps({"gpus": [card | changes]}))
    return {"FAKE_NVML": "machine.json"}


@pytest.mark.parametrize(
    ("state", "found"),
    [
        ({}, set()),
        ({"celsius": 91, "sm_clock": 900, "reasons": 0x20}, {"heat_throttling"}),
        ({"processes": [{"pid": 1}, {"pid": 2}]}, {"shared_gpu"}),
    ],
)
def test_sensors(fake, state, found):
    report = fake.profile(*fake.script("gpu.loop(90)"), env=with_sensors(fake, **state))
    assert {finding["id"] for finding in report["findings"]} == found
    device = report["devices"][0]
    assert device["energy_joules"] == pytest.approx(60 * report["window_ms"] / 1000)
    assert device["sm_active"] is None


def test_a_hung_nvml_does_not_hold_up_the_report(fake):
    report = fake.profile(*fake.script("gpu.loop(10)"), env=with_sensors(fake, hangs=True))
    assert operations(report) == 10
    assert report["devices"][0]["energy_joules"] is None


def test_the_recorder_exports_only_its_entry_points(gpuwhy):
    library = gpuwhy.build / "lib/gpuwhy/libgpuwhy_recorder.so"
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert symbols.split() == ["GpuwhyStandBy", "InitializeInjection", "InitializeInjectionNvtx2"]
