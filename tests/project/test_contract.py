"""The contract cannot change on one side alone."""

import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cubinkit.translate.contract import Problem, Reply
from cubinkit.translate.record import decode, encode

from support.toolkit import REPOSITORY, run, succeed


@pytest.fixture
def tree(tmp_path):
    for name in ("ir", "translate", "tools", "runtime/native"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    shutil.copy(REPOSITORY / "setup.py", tmp_path)
    return tmp_path


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_header_is_current():
    assert succeed(sys.executable, "-S", REPOSITORY / "tools/contract_header.py", "--check") == ""


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("translate/contract.py", "shared_limit: U32", "shared_limit: U64"),
        ("translate/contract.py", "in_clusters: bool", "clustered: bool"),
        ("runtime/native/contract.h", "uint32_t shared_limit", "uint64_t shared_limit"),
        ("ir/ops.py", '("ignore", "clamp", "trap")', '("clamp", "ignore", "trap")'),
    ],
)
def test_a_change_to_one_side_fails_the_build(file, old, new, tree):
    change(tree / file, old, new)
    done = run(sys.executable, "setup.py", "build_ext", cwd=tree)
    assert done.returncode and "differs from translate/contract.py" in done.stderr


def test_a_function_with_another_signature_does_not_compile(tree):
    source = tree / "runtime/native/devices/cpu/guards.cpp"
    for path in (source, source.with_suffix(".h")):
        change(path, "void bad_offset(uint32_t offset", "void bad_offset(uint64_t offset")
    done = run("c++", "-std=c++20", "-fsyntax-only", source)
    assert done.returncode and "the contract declares another signature" in done.stderr


def test_the_encoding_is_as_described():
    zero, two = (number.to_bytes(8, "little") for number in (0, 2))
    assert encode(Reply(None, b"ab")) == zero + two + b"ab"


@given(st.text(), st.booleans(), st.integers(-1, 2**62), st.binary())
def test_a_record_comes_back_whole(text, flag, address, data):
    reply = Reply(Problem(209, text, flag, not flag, text, address=address), data)
    assert decode(Reply, encode(reply)) == reply
    with pytest.raises(EOFError):
        decode(Reply, encode(reply)[:-1])
