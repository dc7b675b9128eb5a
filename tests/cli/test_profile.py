import itertools
import json
import re
import subprocess
from pathlib import Path

from support.toolkit import SCRIPTS, build_program, cubin_run

SOURCE = """
__global__ void twice(float* p) { p[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }
template <class T> __global__ void once(T* p) { *p = 1; }
int main() {
  static float host[1 << 16], *device;
  cudaMalloc(&device, sizeof host), cudaMemcpy(device, host, sizeof host, cudaMemcpyDefault);
  for (int i = 0; i < 5; i++) twice<<<256, 256>>>(device);
  once<<<1, 1>>>(device), cudaMemcpy(host, device, 12, cudaMemcpyDefault);
  return 3;
}"""


def test_the_summary_and_the_trace(tmp_path):
    program, path = build_program(SOURCE, tmp_path / "app"), tmp_path / "odd name é.json"
    for cache, hits in (("miss", 0), ("hit", 1)):
        done = cubin_run(
            "--profile", path, program, env={"CUBINKIT_CACHE_DIR": str(tmp_path / "c")}
        )
        assert (done.returncode, done.stdout) == (3, "") and "times on this CPU" in done.stderr
        assert re.search(
            rf"^ +5 +[\d.]+ +[\d.,]+ +{cache} +SASS +twice\(float\*\)$", done.stderr, re.M
        )
        report = json.loads(path.read_text())
        kernels = {k["demangled"]: (k["launches"], k["cache_hits"]) for k in report["kernels"]}
        assert kernels == {"twice(float*)": (5, hits), "void once<float>(float*)": (1, hits)}
    copies = {each["direction"]: each["bytes"] for each in report["copies"]}
    assert copies == {"host to device": 4 << 16, "device to host": 12}
    assert 0 < report["worker_utilisation"] <= 1
    events = report["traceEvents"]
    assert all(each["ph"] == "X" and each["ts"] > 0 <= each["dur"] for each in events)
    # Perfetto drops a slice that only partly overlaps another of its thread.
    spans = sorted((e["tid"], e["ts"], -e["dur"]) for e in events)
    for (thread, start, length), (other, later, inner) in itertools.pairwise(spans):
        assert thread != other or later >= start - length or later - inner <= start - length + 0.01


def test_a_path_that_cannot_be_written_stops_the_run(tmp_path):
    done = cubin_run("--profile", tmp_path / "missing/p.json", "echo", "ran")
    assert (done.returncode, done.stdout) == (2, "") and "cannot write" in done.stderr


def test_a_program_that_cannot_start_leaves_the_last_profile(tmp_path):
    (path := tmp_path / "p.json").write_text("kept")
    assert cubin_run("--profile", path, "/missing").returncode == 2 and path.read_text() == "kept"


def test_the_perf_map(tmp_path):
    program = build_program(SOURCE, tmp_path / "app")
    with subprocess.Popen([SCRIPTS / "cubin-run", "--perf-map", program]) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
    text = path.read_text()
    path.unlink()
    names = re.findall(r"^[0-9a-f]+ [0-9a-f]+ (.*)$", text, re.M)
    assert names == ["twice(float*)", "void once<float>(float*)"]
