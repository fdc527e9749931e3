"""Saves each operator's own GPU time in milliseconds, as torch.profiler has it."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch.autograd import DeviceType


@contextmanager
def saving_operators(output: Path) -> Iterator[None]:
    with torch.profiler.profile() as profile:
        yield
        torch.cuda.synchronize()
    # key_averages() gives the same, but takes minutes over a whole run.
    events = profile.profiler.kineto_results.events()
    names = {
        event.correlation_id(): event.name()
        for event in events
        # CUPTI's own events, such as "Command Buffer Full", are numbered apart from operators.
        if event.device_type() == DeviceType.CPU and "::" in event.name()
    }
    times: Counter[str] = Counter()
    for event in events:
        if event.device_type() == DeviceType.CUDA and not event.is_user_annotation():
            times[names.get(event.linked_correlation_id(), "")] += event.duration_ns()
    output.write_text(json.dumps({name: time / 1e6 for name, time in times.most_common()}) + "\n")
