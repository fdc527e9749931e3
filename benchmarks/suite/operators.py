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
        if event.device_type() == DeviceType.CPU
        and ("::" in event.name() or event.name().startswith("triton_"))
    }
    times: Counter[str] = Counter()
    pageable = 0
    for event in events:
        if event.device_type() == DeviceType.CUDA and not event.is_user_annotation():
            times[names.get(event.linked_correlation_id(), "")] += event.duration_ns()
            pageable += event.duration_ns() if "Pageable" in event.name() else 0
    operators = {name: time / 1e6 for name, time in times.most_common()}
    output.write_text(json.dumps({"operators": operators, "pageable_ms": pageable / 1e6}) + "\n")
