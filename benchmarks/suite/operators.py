"""Runs a program under torch.profiler, and saves each operator's own GPU time in milliseconds."""

import json
import runpy
from collections import Counter
from pathlib import Path

import torch
from torch.autograd import DeviceType


def save_operators(program: str, output: Path) -> None:
    with torch.profiler.profile() as profile:
        runpy.run_path(program, run_name="__main__")
        torch.cuda.synchronize()
    # key_averages() gives the same, but takes minutes over a whole run.
    events = profile.profiler.kineto_results.events()
    names = {
        event.correlation_id(): event.name()
        for event in events
        if event.device_type() == DeviceType.CPU and event.linked_correlation_id() == 0
    }
    times: Counter[str] = Counter()
    for event in events:
        if event.device_type() == DeviceType.CUDA and not event.is_user_annotation():
            times[names.get(event.linked_correlation_id(), "")] += event.duration_ns()
    output.write_text(json.dumps({name: time / 1e6 for name, time in times.most_common()}) + "\n")
