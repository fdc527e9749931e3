"""Shutting CUPTI down while nothing is traced, and bringing it back."""

import re
import textwrap

import pytest

RELEASING = {"GPUWHY_RELEASE_CUPTI": "1"}
SWITCH_STREAM = "gpu.driver.fakeUseStream(len(seen) % 2)"

# The first window lasts until 1 s after the launch, and the second from 2 s to 3 s.
PRELUDE = """
import threading

def age():
    return time.time() - int(os.environ["GPUWHY_PLAN"].split(",")[0]) / 1e9

def launch_until(end):
    observed = 1
    while age() < end:
        observed = min(observed, gpu.driver.fakeLaunchFor(2))
    return observed

def in_thread(name, end):
    def work():
        with open("/proc/thread-self/comm", "w") as comm:
            comm.write(name)
        seen.append(launch_until(end))

    seen = []
    thread = threading.Thread(target=work)
    thread.start()
    while thread.is_alive():
        time.sleep(0.001)
    return seen[0]

gpu.start()
"""


def record(fake, program, flags=("--sample",), setting=None):
    script = fake.script(PRELUDE + textwrap.dedent(program))
    done = fake("profile", *flags, "-o", "run.gpuwhy", *script, env=setting or {})
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), fake.report("run.gpuwhy")


@pytest.mark.parametrize(
    "launching, setting, stays",
    [
        ("launch_until(1.9)", {}, False),
        ("launch_until(1.9)", {"GPUWHY_RELEASE_CUPTI": "0"}, True),
        ("in_thread('pt_autograd_0', 1.9)", {}, False),
        ("in_thread('worker', 1.9)", {}, True),
        ("gpu.driver.fakeLaunchFor(1900)", {}, True),
        ("gpu.driver.fakeLaunchFor(1900)", RELEASING, False),
    ],
)
def test_cupti_goes_if_the_launching_threads_can_be_held(fake, launching, setting, stays):
    observed, _ = record(fake, f"print({launching})", setting=setting)
    assert observed == [str(int(stays))]


def test_the_recorders_threads_rest_while_cupti_is_away(fake):
    program = """
        import pathlib, re

        def sleeps():
            threads = pathlib.Path("/proc/self/task").iterdir()
            statuses = [(thread / "status").read_text() for thread in threads]
            own = "".join(status for status in statuses if status.startswith("Name:\\tgpuwhy-"))
            return sum(map(int, re.findall(r"\\nvoluntary_ctxt_switches:\\s(\\d+)", own)))

        launch_until(6.5)
        before = sleeps()
        launch_until(7.5)
        print(before, sleeps())
    """
    before, after = map(int, record(fake, program)[0])
    if before == 0:
        pytest.skip("this kernel does not count a thread's sleeps")
    assert after - before <= 12


@pytest.mark.parametrize("delay, stays", [("0", True), ("1", False)])
def test_cupti_goes_after_the_duration_unless_it_traced_from_the_start(fake, delay, stays):
    # Under TSan the fake can launch faster than the writer decodes, and a backlog would use up the
    # short time that CUPTI has to go in. Only the rate after the window decides whether it goes.
    program = f"""
        while age() < {delay} + 1:
            gpu.launch()
            time.sleep(0.005)
        launch_until(3.5)
        print(gpu.driver.fakeIsObserved())
    """
    observed, report = record(fake, program, flags=["--delay", delay, "--duration", "1"])
    assert (observed, report["warnings"]) == ([str(int(stays))], [])


@pytest.mark.parametrize("step", ["gpu.driver.fakeLoadModule(300)", "time.sleep(1)"])
def test_cupti_comes_back_only_outside_the_driver(fake, step):
    program = f"""
        print(launch_until(1.9))
        while age() < 2.4:
            {step}
        print(gpu.driver.fakeIsObserved())
    """
    observed, report = record(fake, program)
    assert (observed, report["warnings"]) == (["0", "1"], [])


def test_a_window_that_falls_in_one_native_call_is_missed_with_a_warning(fake):
    program = """
        print(launch_until(1.9))
        gpu.driver.fakeLoadModule(1400)
        launch_until(4.4)
    """
    observed, report = record(fake, program)
    (warning,) = report["warnings"]
    assert observed == ["0"]
    assert "windows of --sample were missed" in warning
    assert [row["start_ms"] // 1900 for row in report["windows"]] == [0, 2]


@pytest.mark.parametrize(
    "setting, step, lets_go",
    [
        ({}, "gpu.launch(); gpu.synchronize()", False),
        (RELEASING, "gpu.launch()", True),
        (RELEASING, f"{SWITCH_STREAM}; gpu.launch(); gpu.synchronize()", True),
        (RELEASING, f"{SWITCH_STREAM}; gpu.launch()", False),
        (RELEASING, "gpu.launch(); gpu.driver.fakeLaunchGraph(); gpu.synchronize()", False),
    ],
)
def test_cupti_goes_from_a_slow_launcher_only_on_request_and_if_safe(fake, setting, step, lets_go):
    program = f"""
        gpu.start()
        start = time.monotonic()
        seen = []
        while time.monotonic() - start < 2.5:
            time.sleep(0.01)
            {step}
            seen.append(str(gpu.driver.fakeIsObserved()))
        print("".join(seen))
    """
    done = fake("profile", "--sample", "-o", "run.gpuwhy", *fake.script(program), env=setting)
    assert re.fullmatch("1+0+1+" if lets_go else "1+", done.stdout.strip())
    assert fake.report("run.gpuwhy")["warnings"] == []


def test_a_profiler_that_starts_between_windows_ends_the_recording(fake):
    program = """
        gpu.start()
        start = time.monotonic()
        while time.monotonic() - start < 2.5:
            time.sleep(0.01)
            gpu.launch()
            gpu.synchronize()
            if not gpu.driver.fakeIsObserved():
                os.environ["FAKE_CUPTI"] = "taken"
    """
    fake("profile", "--sample", "-o", "run.gpuwhy", *fake.script(program), env=RELEASING)
    report = fake.report("run.gpuwhy")
    assert report["verdict"]["cause"] == "host"
    assert "took CUPTI over" in " ".join(report["warnings"])


def test_calls_keep_their_lines_though_cupti_numbers_them_anew(fake):
    program = """
        gpu.start()
        start = time.monotonic()
        while time.monotonic() - start < 1.6:
            time.sleep(0.005)
            gpu.driver.fakeLaunch(b"early", 5000)
            gpu.driver.fakeSynchronize()  # early
        while time.monotonic() - start < 2.8:
            time.sleep(0.005)
            gpu.driver.fakeLaunch(b"late", 5000)
            gpu.driver.fakeSynchronize()  # late
    """
    fake("profile", "--sample", "-o", "run.gpuwhy", *fake.script(program), env=RELEASING)
    for part, name in (["--to", "1.5"], "early"), (["--from", "1.5"], "late"):
        report = fake.report("run.gpuwhy", *part)
        (wait,) = [row for row in report["locations"] if row["cause"] == "sync"][:1]
        assert fake.source_at(wait).strip().endswith(f"# {name}")
