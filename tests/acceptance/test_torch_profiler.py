"""`torch.profiler`, which reads our CUPTI, against what the program is known to do."""

import json

import torch
from torch.profiler import ProfilerActivity, profile, record_function


def traced(work, path):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as recording:
        work()
        torch.cuda.synchronize()
    recording.export_chrome_trace(str(path))
    events = json.loads(path.read_text())["traceEvents"]
    return recording, sorted((it for it in events if it["ph"] == "X"), key=lambda it: it["ts"])


def test_kernels_and_copies_are_in_the_trace(tmp_path):
    x, results = torch.arange(1000.0), []

    def work():
        with record_function("step"):
            there = x.cuda()
            results.append((there + there).cpu())

    # A second session must hold nothing of the first.
    for session in range(2):
        recording, events = traced(work, tmp_path / f"{session}.json")
        up, add, down = (it for it in events if it["cat"] in ("kernel", "gpu_memcpy"))
        assert (up["name"], up["args"]["bytes"]) == ("Memcpy HtoD (Pageable -> Device)", x.nbytes)
        assert (down["name"], down["args"]["bytes"]) == ("Memcpy DtoH (Device -> Pageable)", 4000)
        assert "add" in add["name"].lower() and add["dur"] > 0
        (step,) = (it for it in events if it["cat"] == "user_annotation")
        assert step["ts"] <= add["ts"] <= step["ts"] + step["dur"]
        (operator,) = (it for it in recording.events() if it.name == "aten::add")
        assert len(operator.kernels) == 1 and operator.device_time_total > 0
        assert torch.equal(results[session], x + x)


def test_streams_and_graphs(tmp_path):
    x, graph, side = torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        x.add_(1)

    def work():
        graph.replay()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            x.add_(1)

    _, events = traced(work, tmp_path / "trace.json")
    first, second = (it for it in events if it["cat"] == "kernel")
    assert first["args"]["stream"] != second["args"]["stream"] and x.tolist() == [3] * 1000
