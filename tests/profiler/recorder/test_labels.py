"""Launches get their scopes, in a real PyTorch on the fake driver, and in other programs."""

import subprocess

import pytest

TRAINING = """
    import torch
    from torch import nn
    import torch_on_fake_gpu

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.up, self.down = nn.Linear(32, 128), nn.Linear(128, 32, bias=False)

        def forward(self, x):
            wide = self.up(x)
            bent = torch.tanh(wide)
            return self.down(bent)

    torch.manual_seed(0)
    model = nn.Sequential(*[Block() for _ in range(3)])
    optimiser = torch.optim.Adam(model.parameters())
    data = torch.randn(64, 32, requires_grad=True)
    for step in range(60):
        loss = model(data).square().mean()
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        gpu.synchronize()
    print(loss.item())
"""


def shares(gpuwhy, report, table="by_line"):
    times = report["gpu_time"]
    name = gpuwhy.source_at if table == "by_line" else lambda row: row["name"]
    return {name(row): row["gpu_ms"] / times["total_ms"] for row in times[table]}


@pytest.mark.unsanitized("PyTorch is too slow under one")
class TestPytorch:
    def test_the_very_first_launch_has_its_operator(self, fake, pytorch):
        program = """
            import torch
            import torch_on_fake_gpu
            torch.ones(8, 8) @ torch.ones(8, 8)
            gpu.synchronize()
        """
        report = fake.profile(*fake.script(program, pytorch))
        assert shares(fake, report, "by_operator") == {"aten::mm": 1}

    def test_training_is_split_by_pass_module_line_and_operator(self, fake, pytorch):
        command = fake.script(TRAINING, pytorch)
        report = fake.profile(*command)
        assert fake.last.stdout == subprocess.check_output(command, **fake.options())
        assert report["warnings"] == []
        assert report["gpu_time"]["with_line"] == 1

        # For each block: two matmuls forward and four back, a tanh, and three parameters' roots.
        step = 6 + 0.2 + 0.15
        expected = {"forward": 2.2, "backward": 4, "optimiser": 0.15}
        assert shares(fake, report, "by_pass") == pytest.approx(
            {name: time / step for name, time in expected.items()}, abs=0.005
        )
        expected = {
            "wide = self.up(x)": 3,
            "return self.down(bent)": 3,
            "bent = torch.tanh(wide)": 0.2,
            "optimiser.step()": 0.15,
        }
        assert shares(fake, report) == pytest.approx(
            {name: time / step for name, time in expected.items()}, abs=0.005
        )
        assert shares(fake, report, "by_module") == pytest.approx(
            {"Block/Linear": 6 / step, "Block": 0.2 / step}, abs=0.005
        )

        times = report["gpu_time"]
        first = next(row for row in times["by_operator"] if row["name"] == "aten::addmm")
        assert (first["shapes"], first["dtype"]) == ([[128], [64, 32], [32, 128]], "fp32")
        flops = 2 * 64 * 32 * 128
        assert first["tflops"] == pytest.approx(flops / 1e-3 / 1e12, rel=0.01)
        steps = report["steps"]["count"]
        assert times["model_tflop"] / steps == pytest.approx(18 * flops / 1e12, rel=0.03)

    def test_a_later_phase_gets_a_burst_of_its_own(self, fake, pytorch):
        program = """
            import torch, torch_on_fake_gpu
            x = torch.ones(8, 8)
            for _ in range(1200):
                x @ x
                gpu.synchronize()
            for _ in range(6000):
                torch.tanh(x)
                gpu.synchronize()
        """
        phases = fake.profile(*fake.script(program, pytorch))["phases"]
        last_loop = [phase["name"] for phase in phases if phase["name"].startswith("steps")][-1]
        report = fake.report("run.gpuwhy", "--phase", last_loop)
        assert shares(fake, report) == {"torch.tanh(x)": pytest.approx(1, abs=0.01)}

    def test_loader_workers_threads_and_pytorchs_own_profiler_go_on_as_before(self, fake, pytorch):
        program = """
            import threading, torch, torch_on_fake_gpu
            data = [torch.full((4, 4), float(i)) for i in range(40)]
            total = []

            def work():
                total.append(sum((x @ x).sum().item() for x in data))

            threads = [threading.Thread(target=work) for _ in range(3)]
            for i, x in enumerate(torch.utils.data.DataLoader(data, num_workers=2)):
                x[0] @ x[0]
                if i < len(threads):
                    threads[i].start()
            for thread in threads:
                thread.join()
            with torch.autograd.profiler.profile() as profile:
                data[0] @ data[0]
            print(total, sum(event.name == "aten::mm" for event in profile.function_events))
        """
        command = fake.script(program, pytorch)
        fake.profile(*command)
        assert fake.last.stdout == subprocess.check_output(command, **fake.options())

    def test_torch_compile_traces_the_same_graph(self, fake, pytorch):
        program = """
            import torch, torch_on_fake_gpu
            graphs = []

            def backend(graph, inputs):
                graphs.append(graph.code)
                return graph.forward

            @torch.compile(backend=backend, dynamic=True)
            def step(x):
                return torch.tanh(x @ x.T).sum()

            torch.ones(2, 2) @ torch.ones(2, 2)
            print([step(torch.ones(size, 4)).item() for size in range(2, 12)], graphs)
        """
        command = fake.script(program, pytorch)
        fake.profile(*command)
        assert fake.last.stdout == subprocess.check_output(command, **fake.options())

    def test_an_unknown_version_keeps_its_lines_and_says_so(self, fake):
        if subprocess.run(["/usr/bin/python3", "-c", "import torch"], check=False).returncode != 0:
            pytest.skip("the system's Python has no PyTorch")
        program = """
            import torch
            if torch.__version__ >= "2.4":
                sys.exit(3)
            gpu.start()
            for _ in range(50):
                gpu.launch()
                gpu.synchronize()
        """
        done = fake("profile", "-o", "run.gpuwhy", *fake.script(program, "/usr/bin/python3"))
        if done.returncode == 3:
            pytest.skip("the system's PyTorch is of a known version")
        report = fake.report("run.gpuwhy")
        assert "no operators: this is PyTorch " in report["warnings"][0]
        assert shares(fake, report) == {"gpu.launch()": 1}


TWO_LINES = """
    gpu.start()
    for _ in range({steps}):
        gpu.launch("same", {time})
        gpu.launch("same", 3 * {time})
        gpu.launch("other", 0)
        gpu.synchronize()
"""


def test_one_kernel_from_two_lines_is_told_apart_long_after_the_burst(fake):
    report = fake.profile(*fake.script(TWO_LINES.format(steps=1500, time=100)))
    assert shares(fake, report) == pytest.approx(
        {'gpu.launch("same", 100)': 0.25, 'gpu.launch("same", 3 * 100)': 0.75}, abs=0.005
    )
    assert report["gpu_time"]["by_pass"] == []
    text = fake("report", "run.gpuwhy", "--by", "line").stdout
    assert "GPU time by line, each step\n  75%" in text
    assert "have no module" in fake("report", "run.gpuwhy", "--by", "module").stdout


def test_labels_can_be_switched_off(fake):
    command = fake.script(TWO_LINES.format(steps=20, time=500))
    assert fake.profile(*command, env={"GPUWHY_LABELS": "0"})["gpu_time"]["attributed"] == 0


@pytest.mark.parametrize("level", [0, 2])
def test_native_code_gets_its_lines(fake, level):
    report = fake.profile(fake.build / f"tests/native_loop_O{level}")
    assert report["gpu_time"]["with_line"] == 1
    assert "fakeLaunch" in fake.source_at(report["gpu_time"]["by_line"][0])
