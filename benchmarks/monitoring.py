"""`gpuwhy status` beside nvidia-smi, and `gpuwhy top` beside nvitop. Needs a GPU."""

import argparse
import os
import pty
import select
import shutil
import signal
import statistics
import subprocess
import termios
import time
from pathlib import Path

QUERY = ["--query-gpu=temperature.gpu", "--format=csv,noheader"]


def milliseconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return 1000 * (time.perf_counter() - start)


def compare_times(title: str, ours: list[str], theirs: list[str], runs: int) -> None:
    pairs = [(milliseconds(ours), milliseconds(theirs)) for _ in range(runs)]
    own, peer = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(f"{title:10} gpuwhy {own:6.1f} ms   nvidia-smi {peer:6.1f} ms   ratio {own / peer:.2f}")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def drain(screen: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([screen], [], [], left)[0]:
            os.read(screen, 65536)


def watch(title: str, command: list[str], seconds: float) -> None:
    pid, screen = pty.fork()
    if pid == 0:
        termios.tcsetwinsize(0, (40, 120))
        os.execvpe(command[0], command, os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8"})
    drain(screen, 3)
    before = cpu_seconds(pid)
    drain(screen, seconds)
    share = (cpu_seconds(pid) - before) / seconds
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    print(f"{title:10} {100 * share:5.2f}% of a core   {megabytes:4.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwhy", default=str(Path(__file__).parent.parent / "build/bin/gpuwhy"))
    parser.add_argument("--nvitop", default=shutil.which("nvitop"))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    status = [options.gpuwhy, "status"]
    compare_times("status", status, ["nvidia-smi"], options.runs)
    compare_times("one field", status + QUERY, ["nvidia-smi", *QUERY], options.runs)
    watch("top", [options.gpuwhy, "top", "--interval", "1"], options.seconds)
    if options.nvitop:
        watch("nvitop", [options.nvitop, "--interval", "1"], options.seconds)


if __name__ == "__main__":
    main()
