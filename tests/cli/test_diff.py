"""`cubin-inspect diff`. The figures are compared with ptxas's and cuobjdump's."""

import re

import pytest

from support.toolkit import as_json, build_cubin, cubin_inspect, nvcc, nvidia

HEAVY = """
extern "C" __global__ void heavy(float* p, int n) {
  float a[40];
  for (int i = 0; i < 40; i++) a[i] = p[i];
  for (int j = 0; j < n; j++)
    #pragma unroll
    for (int i = 0; i < 40; i++) a[i] = a[i] * a[(i + 7) % 40] + j;
  for (int i = 0; i < 40; i++) p[i] = a[i];
}
"""
PRIVATE = """
static __global__ void own(int* p) { *p = 1; }
namespace { __global__ void hidden(int* p) { *p = 2; } }
void launch() { own<<<1, 1>>>(0), hidden<<<1, 1>>>(0); }
"""


def light(name):
    return f'extern "C" __global__ void {name}(int* p) {{ *p = 1; }}\n'


def test_kernels_added_and_lost_by_architecture(tmp_path):
    def build(name, source, *sms):
        flags = (f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in sms)
        return nvcc(source, tmp_path / name, "-fatbin", *flags)

    old, new = build("old", light("a"), 75, 80), build("new", light("a") + light("b"), 80, 90)
    report = as_json("diff", old, new, status=1)
    assert [(k["change"], k["arch"], k["name"]) for k in report["kernels"]] == [
        ("lost", "sm_75", "a"),
        ("added", "sm_80", "b"),
        ("added", "sm_90", "a"),
        ("added", "sm_90", "b"),
    ]
    assert [(row["lost"], row["added"]) for row in report["architectures"]] == [
        (1, 0),
        (0, 1),
        (0, 2),
    ]
    assert cubin_inspect("diff", old, new).stdout.startswith("FAIL on lost: 1 lost, 3 added, 0")
    assert as_json("diff", old, new, "--arch", "sm_80")["ok"]
    assert as_json("diff", old, new, "--fail-on", "added", status=1)["failures"] == {"added": 3}
    assert cubin_inspect("diff", old, old).stdout == "OK: no kernel differs.\n"
    for wrong in ([old], [old, tmp_path / "missing"]):
        assert cubin_inspect("diff", *wrong).returncode == 2


def test_registers_and_spills(tmp_path):
    roomy = build_cubin(HEAVY, tmp_path / "roomy")
    tight = build_cubin(HEAVY, tmp_path / "tight", "-maxrregcount=24")
    (kernel,) = as_json("diff", roomy, tight, status=1)["kernels"]
    for side, cubin in (("old", roomy), ("new", tight)):
        usage, listing = (nvidia("cuobjdump", each, cubin) for each in ("-res-usage", "-sass"))
        assert kernel[side] == {
            "size": 16 * len(re.findall(r"/\*\w{4}\*/", listing)),
            "registers": int(re.search(r"REG:(\d+)", usage)[1]),
            "spills": len(re.findall(r" (?:LDL|STL)\b", listing)),
            "local_size": int(re.search(r"STACK:(\d+)", usage)[1]),
        }
    assert kernel["new"]["spills"] and as_json("diff", tight, roomy)["ok"]
    assert not as_json("diff", tight, roomy, "--fail-on", "registers", status=1)["ok"]


@pytest.mark.parametrize("flags", [[], ["-rdc=true"]])
def test_private_kernels_are_known_again_in_another_build(flags, tmp_path):
    old, new = (build_cubin(PRIVATE, tmp_path / name, *flags) for name in ("old", "renamed"))
    assert as_json("diff", old, new)["kernels"] == []
