"""`cubin-inspect coverage`, and its page in a browser."""

import json
import os
import random
import re
import shutil
import zipfile

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from cubinkit import fatbin
from cubinkit.ir import Unsupported
from cubinkit.sass.lift import lift
from cubinkit.sass.lift.survey import survey

from support.driver import HEAD
from support.toolkit import (
    CURAND,
    FIXTURES,
    SAMPLE,
    build_cubin,
    cubin_inspect,
    nvcc,
    nvidia,
    old_cubin,
)

EVENT, COUNTER = 'asm volatile("pmevent 1;");', 'asm("mov.u32 %0, %%pm0;" : "=r"(*p));'
BODIES = {"fine": "", "one": EVENT, "two": EVENT, "three": COUNTER, "both": EVENT + COUNTER}
SOURCE = "".join(
    f'extern "C" __global__ void {n}(int* p) {{ p[1]++; {b} }}' for n, b in BODIES.items()
)
HOSTILE = "</script><img src=x onerror=alert(1)>\u202e"


def coverage(*args):
    done = cubin_inspect("coverage", *args, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return build_cubin(SOURCE, tmp_path_factory.mktemp("coverage") / "k.cubin")


def test_only_kernels_with_no_body_for_any_gpu_are_left_out(tmp_path):
    source = """
        extern "C" __global__ void placeholder(int* p) {}
        extern "C" __global__ void full(int* p) { *p = 1; }
        extern "C" __global__ void refused_here(int* p) {
        #if __CUDA_ARCH__ == 800
          asm volatile("pmevent 1;");
        #endif
        }"""
    flags = [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (80, 90)]
    binary = nvcc(source, tmp_path / "k.fatbin", "-fatbin", *flags)
    for sm, left_out in ((80, []), (120, ["placeholder"])):
        report = coverage(binary, "--arch", sm)
        assert [each["name"] for each in report["empty_kernels"]] == left_out
        assert report["totals"] == {
            "kernels": 3 - len(left_out), "sass": 2 - len(left_out), "ptx": 0, "rejected": 1,
        }  # fmt: skip
    text = cubin_inspect("coverage", binary, "--arch", 120).stdout
    assert "Left out: 1 empty kernel built only for other GPUs." in text


def test_a_module_that_was_compiled_whole_does_not_get_the_relocatable_ones_ptx(tmp_path):
    source = 'extern "C" __global__ void {}(int* p) {{ *p = 1; }}'
    flags = "-c", "-gencode=arch=compute_80,code=sm_80"
    whole = nvcc(source.format("whole"), tmp_path / "whole.o", *flags)
    flags = "-rdc=true", "-arch=sm_80", whole
    program = nvcc(source.format("part") + "int main() {}", tmp_path / "program", *flags)
    found = [(k["name"], k["verdict"]) for k in coverage(program, "--arch", 120)["kernels"]]
    assert sorted(found) == [("part", "ptx"), ("whole", "sass")]


def test_blockers_are_ranked_by_what_they_would_unlock(cubin):
    report = coverage(cubin)
    assert report["schema"] == 1 and "was run" in report["note"]
    assert report["totals"] == {"kernels": 5, "sass": 1, "ptx": 0, "rejected": 4}
    assert [(b["reason"], b["unlocks"], b["blocks"]) for b in report["blockers"]] == [
        ("PMTRIG is not supported", 2, 3),
        ("the special register SR_PM0 is not supported", 1, 2),
    ]
    count = len(re.findall(r"/\*\w{4}\*/", nvidia("cuobjdump", "-sass", cubin)))
    assert report["instructions"]["sass"] == {
        "instructions": count,
        "decoded": count,
        "lifted": count - 5,
    }


def test_folders_wheels_and_architectures(cubin, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        wheel.write(cubin, "lib/k.cubin")
    both = nvcc(SOURCE, tmp_path / "both.fatbin", "-fatbin", "-arch=sm_90")
    old_cubin(SAMPLE, tmp_path / "old.cubin", 60).with_suffix(".ptx").unlink()
    report = coverage(tmp_path, "--compile")
    figures = lambda row: [row[key] for key in ("kernels", "sass", "ptx", "rejected")]  # noqa: E731
    assert {row["file"]: figures(row) for row in report["files"]} == {
        f"{tmp_path}/a.whl!lib/k.cubin": [5, 1, 0, 4],
        str(both): [5, 1, 2, 2],
        f"{tmp_path}/old.cubin": [4, 0, 0, 4],
    }
    assert [(row["arch"], row["kernels"]) for row in report["architectures"]] == [
        ("sm_60", 4),
        ("sm_80", 5),
        ("sm_90", 5),
    ]
    assert coverage(tmp_path, "--jobs", 1)["kernels"] == report["kernels"]
    assert coverage(both, "--kernel", "t*")["totals"] == {
        "kernels": 2,
        "sass": 0,
        "ptx": 1,
        "rejected": 1,
    }


@pytest.mark.parametrize(("percent", "status"), [(20, 0), (20.1, 1)])
def test_the_gate(percent, status, cubin):
    done = cubin_inspect("coverage", cubin, "--fail-under", percent)
    assert done.returncode == status
    assert "20.00% of 5 kernels translate" in done.stdout and '"was run"' in done.stdout
    assert re.search(r"rejected +sm_80 +three\n +sm_80 SASS at 0x\w+, `CS2R", done.stdout)


def test_bad_input_and_output(cubin, tmp_path):
    (tmp_path / "bad.ptx").write_text(HEAD + ".entry k() {\n add.u32 x; }")
    done = cubin_inspect("coverage", tmp_path / "bad.ptx", cubin)
    assert done.returncode == 2 and "line 5, column 10: x is not declared" in done.stderr
    assert "of 5 kernels" in done.stdout
    before = cubin.read_bytes()
    for page in (cubin, tmp_path, tmp_path / "missing/page.html"):
        done = cubin_inspect("coverage", cubin, "--html", page)
        assert (done.returncode, done.stdout) == (2, "") and "cannot write" in done.stderr
    assert cubin.read_bytes() == before


def test_all_of_curand():
    assert coverage(CURAND)["totals"]["rejected"] == 0


def test_the_survey_never_passes_what_lifting_refuses(tmp_path):
    original = build_cubin(FIXTURES / "failures.cu", tmp_path / "k.cubin").read_bytes()
    kernels, chance, passed = [*fatbin.Cubin(original).kernels.values()], random.Random(0), 0
    for _ in range(1000):
        kernel, data = chance.choice(kernels), bytearray(original)
        data[kernel.section.offset + chance.randrange(kernel.section.size // 2)] ^= (
            1 << chance.randrange(8)
        )
        mutant = fatbin.Cubin(bytes(data)).kernels[kernel.name]
        found = survey(mutant)
        try:
            lift(mutant)
        except Unsupported as error:
            assert found.blockers, (error.reason, error.instruction)
        else:
            assert not found.refusal
            passed += not found.blockers
    assert passed > 200


@pytest.fixture(scope="module")
def browser():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    assert all(programs), "Chromium or its driver is missing: run tools/setup"
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = (
        "headless disable-gpu disable-background-networking disable-component-update disable-sync"
    )
    for flag in [*flags.split(), "window-size=1280,1400", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as session:
        yield session


def test_the_page(browser, tmp_path):
    inputs = tmp_path / "inputs"
    inputs.mkdir()
    many = (f".entry k{n:05}() {{ {'ret; ' * (1 + n % 7)} }}" for n in range(10_000))
    (inputs / "many.ptx").write_text(HEAD + "\n".join(many))
    name = "x" * len(HOSTILE.encode())
    data = build_cubin(SOURCE.replace("three", name), tmp_path / "k.cubin").read_bytes()
    (inputs / "<b>.cubin").write_bytes(data.replace(name.encode(), HOSTILE.encode()))
    done = cubin_inspect("coverage", inputs, "--html", tmp_path / "page.html")
    assert done.returncode == 0 and "\u202e" not in done.stdout
    browser.get((tmp_path / "page.html").as_uri())

    def find(selector):
        return browser.find_elements(By.CSS_SELECTOR, selector)

    def column(index):
        """In one step, since the page replaces its rows when it is scrolled."""
        script = "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent)"
        return browser.execute_script(script, f"#rows .row > :nth-child({index})")

    assert find("h1")[0].text == "99.96% of 10,005 kernels translate"
    assert (
        "PMTRIG is not supported" in find("#blockers")[0].text
        and len(find("#files .bar span")) == 3
    )
    assert column(2)[:5] == ["Rejected"] * 4 + ["PTX"] and len(find("#rows .row")) < 100
    assert HOSTILE.replace("\u202e", "\\u{202e}") in column(1) and "<b>.cubin" in column(5)
    assert not find("img, #rows b, #files b")
    find("#head button")[0].click()
    browser.execute_script(
        "kernels_ = document.getElementById('kernels'); kernels_.scrollTop = 1e6; draw()"
    )
    assert column(1)[-3:] == ["k09999", "one", "two"]
    find("#search")[0].send_keys("K0123")
    find("#head button")[0].click()
    assert column(1) == [f"k0123{digit}" for digit in range(9, -1, -1)]
    find("#rows .row")[0].click()
    assert "k01239" in find("#detail")[0].text
    Select(find("#verdict")[0]).select_by_value("sass")
    assert (column(1), find("#count")[0].text) == ([], "0 of 10,005")
    assert not browser.execute_script("return performance.getEntriesByType('resource')")
    assert not browser.get_log("browser")
