"""The --html page in headless Chromium."""

import json
import random
import shutil

import foreign_files
import pytest
from machines import tiny_gpu

playwright = pytest.importorskip("playwright.sync_api", reason="run scripts/setup --dev")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_file(browser):
    """Opens a page, and fails the test on any script error or any request for more."""
    troubles = []

    def open_page(path, **options):
        page = browser.new_page(**options)
        for event in ("pageerror", "console"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.on(
            "request", lambda request: request.url != path.as_uri() and troubles.append(request)
        )
        page.goto(path.as_uri())
        page.evaluate("async () => { window.view = await window.timelineReady; }")
        settle(page)
        return page

    yield open_page
    assert troubles == []


@pytest.fixture
def show(gpuwhy, open_file):
    def report_and_open(file, **options):
        path = gpuwhy.folder / "page.html"
        report = gpuwhy.report(file, "--html", path)
        return open_file(path, **options), report

    return report_and_open


def settle(page):
    page.evaluate(
        "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )


def write_trace(path, kernels):
    """One launch for each (name, microseconds)."""
    clock = 0.0
    with path.open("w") as file:
        for number, (name, length) in enumerate(kernels, 1):
            common = f'"ph":"X","pid":1,"tid":1,"args":{{"correlation":{number}}}'
            file.write("[" if number == 1 else ",")
            file.write(f'{{"cat":"cuda_runtime","name":"cudaLaunchKernel","ts":{clock:.3f},')
            file.write(f'"dur":{2 + length % 1:.3f},{common}}},{{"cat":"kernel",{common},')
            file.write(f'"name":{json.dumps(name)},"ts":{clock + 5:.3f},"dur":{length:.3f}}}')
            clock += length + 4 + length * 7 % 3
        file.write("]")
    return path


def test_has_every_part(show, example):
    page, report = show(example)
    assert page.inner_text("h1") == report["verdict"]["summary"]
    assert "fake_pipeline.cpp" in page.inner_text("#locations")
    assert "host after sync" in page.inner_text("#breakdown")
    titles = page.locator("#charts h3").all_inner_texts()
    assert {"Step time", "GPU 0 temperature", "GPU 0 clock", "GPU 0 memory allocated"} <= set(
        titles
    )


def test_a_fix_that_leaves_nothing_of_its_phase_gives_the_jobs_gain(gpuwhy, show):
    kernel = {"ph": "X", "pid": 1, "tid": 1, "dur": 2, "args": {"correlation": 1}}
    step = {"ph": "X", "pid": 1, "tid": 1, "ts": 0, "dur": 1e7, "cat": "user_annotation"}
    events = [
        step | {"name": "ProfilerStep#1"},
        kernel | {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 5e6},
        kernel | {"cat": "kernel", "name": "add", "ts": 5e6 + 5},
    ]
    trace = gpuwhy.folder / "trace.json"
    trace.write_text(json.dumps(events))
    page, report = show(trace)
    assert report["what_if"][0]["speedup"] > report["what_if"][0]["job_speedup"]
    for text in (page.inner_text(".fix"), " ".join(gpuwhy("report", trace).stdout.split())):
        assert "That is for the whole job." in text and "Range: " not in text


@pytest.mark.parametrize(
    ("program", "sentence"),
    [
        ("gan", "That is an estimate, and profile --steps 200 measures it."),
        ("resnet_epochs", "Each pass's workspaces count with its tensors."),
    ],
)
def test_has_the_text_reports_caveats(gpuwhy, show, program, sentence):
    recording = gpuwhy.root / f"benchmarks/suite/labelled/{program}-before.gpuwhy"
    page, _ = show(recording)
    assert sentence in page.inner_text("body")
    assert sentence in " ".join(gpuwhy("report", recording).stdout.split())


def test_idle_gaps_are_coloured_by_cause(show, example):
    page, _ = show(example)
    colours = page.evaluate("""() => {
        const canvas = document.getElementById("timeline");
        const y = AXIS_HEIGHT + ROW_HEIGHT - 3;
        const { data } = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
        const digits = (value) => value.toString(16).padStart(2, "0");
        const hex = (i) => [...data.slice(i, i + 3)].map(digits).join("");
        return Array.from({ length: canvas.width }, (_, x) => "#" + hex(4 * x));
    }""")
    sync_share = colours.count(page.evaluate("colour('teal')").strip()) / len(colours)
    assert sync_share == pytest.approx(0.38, abs=0.1)


def test_the_wheel_zooms_and_dragging_moves(show, example):
    page, _ = show(example)
    length = page.evaluate("view.length")
    page.hover("#timeline")
    page.mouse.wheel(0, -400)
    page.wait_for_function(f"() => view.length < {length / 2}")
    start = page.evaluate("view.from")
    page.mouse.down()
    page.hover("#timeline", position={"x": 50, "y": 50})
    assert page.evaluate("view.from") > start


def test_the_slider_agrees_with_what_if(gpuwhy, show, example):
    page, _ = show(example)
    expected = gpuwhy.what_if(gpuwhy.report(example, "--what-if", "0.5x"), "gpu:0.5x")["speedup"]
    page.fill("#speed input", "2")
    assert f"0.5x as fast, the program is {expected:.2f}x" in page.inner_text("#speed-result")


def test_kernels_sort(gpuwhy, show):
    page, _ = show(write_trace(gpuwhy.folder / "t.json", [("a", 20), ("b", 90), ("c", 5)] * 5))

    def order():
        return "".join(page.locator("#kernels td:first-child").all_inner_texts())

    assert order() == "bac"
    page.click("#kernels th >> text=Time")
    assert order() == "cab"
    page.click("#kernels th >> text=Kernel")
    assert order() == "abc"


def test_names_stay_text(gpuwhy, show):
    name = "</script><img src=x onerror=console.log(1)><!--<script>&amp;@script@"
    page, _ = show(write_trace(gpuwhy.folder / "t.json", [(name, 50)] * 5))
    assert page.get_attribute("#kernels code", "title") == name
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("form", ["cpu", "gpu"])
@pytest.mark.parametrize(("scheme", "background"), [("light", "255"), ("dark", "18")])
def test_fits_a_phone_in_both_themes(show, example, form, scheme, background):
    file = example.with_name(f"pipeline-{form}.gpuwhy")
    page, _ = show(file, viewport={"width": 360, "height": 740}, color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor").startswith(
        f"rgb({background}"
    )


@pytest.mark.unsanitized("too slow")
def test_a_million_events_stay_small_and_cost_no_more_to_draw(gpuwhy, show):
    chance = random.Random(1)
    kernels = ((f"k{chance.randrange(200)}", chance.uniform(1, 90)) for _ in range(500_000))
    page, _ = show(write_trace(gpuwhy.folder / "t.json", kernels))
    assert (gpuwhy.folder / "page.html").stat().st_size < 10_000_000
    assert page.evaluate("view.rows.reduce((sum, row) => sum + row.count, 0)") >= 1_000_000
    rectangles = page.evaluate("""() => {
        let count = 0;
        CanvasRenderingContext2D.prototype.fillRect = () => count++;
        view.show(0, report.trace_ms);
        view.redraw();
        return count / view.rows.length / view.canvas.clientWidth;
    }""")
    assert 0.5 < rectangles < 1.1


@pytest.mark.parametrize(("words", "plots"), [("bench", ".bar"), ("burn --duration 2", "canvas")])
def test_pages_of_bench_and_burn(machine, open_file, words, plots):
    name = "</script><img src=x>"
    machine.use_driver("cublas", "machine", "driver")
    machine.has(tiny_gpu(name=name, major=7, minor_version=5))
    result = json.loads(machine(*words.split(), "--json", "--html", "page.html").stdout)
    page = open_file(machine.gpuwhy.folder / "page.html", viewport={"width": 360, "height": 700})
    assert page.inner_text("h1") == result["summary"]
    assert name in page.inner_text("main")
    assert page.locator(plots).count() >= 4
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_phases_are_shown_along_the_run(gpuwhy, show):
    page, _ = show(gpuwhy.root / "benchmarks/suite/recordings/resnet_epochs-before.gpuwhy")
    strip = page.eval_on_selector_all("#phases .stack div", "parts => parts.map(one => one.title)")
    assert [name for name in strip if name in ("training", "checkpoint")] == 3 * [
        "training",
        "checkpoint",
    ]
    assert "evaluation" in page.inner_text("#phases table")
    assert "a checkpoint" in page.inner_text("#events")


@pytest.fixture
def scoped(gpuwhy, show):
    path = gpuwhy.folder / "t.json"
    path.write_bytes(foreign_files.pytorch_with_scopes("<img src=x>"))
    return show(path)[0]


def test_the_flame_graph_nests_scopes_and_zooms(scoped):
    path = ["<img src=x>", "model.py:7 in forward", "aten::mm"]
    bars = scoped.locator("#flame button")
    assert sorted(bars.all_inner_texts()) == sorted(
        ["all GPU work", "forward", "backward", *path, *path]
    )
    whole = bars.first.bounding_box()["width"]
    assert bars.last.bounding_box()["width"] == pytest.approx(whole / 2, rel=0.05)
    scoped.click("#flame >> text=backward")
    assert bars.all_inner_texts() == ["all GPU work", "backward", *path]
    assert bars.last.bounding_box()["width"] == whole
    assert scoped.locator("img").count() == 0


def test_the_roofline_and_the_memory_by_line(scoped):
    scoped.hover("#roofline")
    assert "aten::mm fp16 2000×5000, 5000×1000: 20.0 TFLOP/s" in scoped.inner_text("#roofs")
    assert "activations at model.py:7" in scoped.inner_text("#memory .legend")


def test_the_timeline_opens_on_a_step_and_has_scopes_search_and_links(scoped):
    assert scoped.evaluate("view.length") == pytest.approx(2.1, rel=0.01)
    titles = scoped.evaluate("view.rows.map((row) => row.title)")
    assert titles[1:6] == [
        f"GPU 0 {row}" for row in ("pass", "module", "line", "operator", "stream 1")
    ]

    y = scoped.evaluate("AXIS_HEIGHT + 6 * ROW_HEIGHT - 8")
    scoped.click("#timeline", position={"x": 200, "y": y})
    assert "started 10.0 µs after its launch" in scoped.inner_text("#pointed")
    assert scoped.evaluate("view.links.map((link) => link.map(([row]) => row.kind))") == [
        ["calls", "stream"]
    ]

    scoped.fill("#picture input", "TURING")
    scoped.wait_for_function("() => document.getElementById('pointed').textContent === '40 found.'")
    scoped.press("#picture input", "Enter")
    scoped.wait_for_function("() => Math.abs(view.length - 5) < 0.01")


def test_the_perfetto_export_has_the_scopes_and_the_memory(gpuwhy):
    (gpuwhy.folder / "t.json").write_bytes(foreign_files.pytorch_with_scopes('a"b'))
    gpuwhy.report("t.json", "--perfetto", "out.json")
    events = json.loads((gpuwhy.folder / "out.json").read_text())["traceEvents"]
    scopes = {event["name"] for event in events if event.get("cat") == "gpuwhy_scope"}
    assert scopes == {"forward", "backward", 'a"b', "model.py:7 in forward", "aten::mm"}
    assert "bytes: activations at model.py:7 in forward" in {event["name"] for event in events}
