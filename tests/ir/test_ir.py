"""The text form, the verifier, and the files in `ir/`, whose comments say what they must give."""

import re

import numpy as np
import pytest

from cubinkit import fatbin
from cubinkit.ir.memory import Fault
from cubinkit.ir.text import ParseError, format_program, parse_program
from cubinkit.ir.verify import VerifyError, verify
from cubinkit.sass.lift import lift
from cubinkit.translate.backends.cpu.lowering import lower

from support import engines
from support.engines import optimize
from support.toolkit import FIXTURES


@pytest.mark.parametrize(
    "engine", [engines.interpreted, engines.native, engines.first_tier, engines.one_lane]
)
@pytest.mark.parametrize("path", sorted((FIXTURES / "ir").glob("*.ir")), ids=lambda path: path.stem)
def test_file(path, engine):
    text = path.read_text()
    header = dict(re.findall(r"^; (threads|expect): (.*)", text, re.MULTILINE))
    verify(program := parse_program(text))
    optimize(program)
    verify(program)
    out = np.zeros(int(header["threads"]), np.uint32)
    engine(program, (1, 1, 1), (len(out), 1, 1), out)
    assert out.tolist() == eval(header["expect"])


@pytest.mark.parametrize("name", ["calls", "votes", "atomics", "addressing"])
def test_real_kernels_print_parse_and_verify_at_every_stage(name, built):
    def check(program):
        text = format_program(program)
        verify(parsed := parse_program(text))
        assert format_program(parsed) == text

    modules = fatbin.read(built(FIXTURES / f"programs/{name}.cu"))
    kernels = [k for module in modules for k in module.images[0].cubin().kernels.values()]
    assert kernels
    for kernel in kernels:
        check(program := lift(kernel))
        optimize(program)
        check(program)
        lower(program, (16, 4, 1), check=check)


def kernel_of(body):
    return parse_program("function name=k\n^entry\n" + body.replace("; ", "\n"))


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("%a:i32 = add 1:i32, 1:i64; exit", "has types i32 i64 -> i32, expected I I -> I"),
        ("%a:i32 = zext 1:i64; exit", "cannot make i32 from i64"),
        ("%a:i1 = icmp 1:i32, 1:i32 test=less; exit", "test cannot be 'less'"),
        ("%a:i32 = load 0:i64, 1:i1 space=shared order=weak scope=thread; exit", "has types"),
        ("%a:i32 = add %b, 1:i32; %b:i32 = lane_id; exit", "does not dominate"),
        (
            "branch 1:i1, ^a, ^b; ^a; %x:i32 = lane_id; jump ^b; ^b; %y:i32 = first %x; exit",
            "does not dominate",
        ),
        ("jump ^a; ^a(%x:i32); exit", "do not match the target's parameters"),
        ("exit; exit", "only terminator"),
        ("return", "is not allowed in a kernel"),
        ("exit; ^a; exit", "unreachable"),
        ("frobnicate; exit", "unknown operation frobnicate"),
        ("call callee=f; exit", "names no function"),
        (
            "call callee=f; exit; function name=f; ^e; call callee=f; return",
            "f: reaches itself",
        ),
    ],
)
def test_verifier_rejects(body, problem):
    with pytest.raises(VerifyError, match=re.escape(problem)):
        verify(kernel_of(body))


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("jump ^nowhere", r"\^nowhere is never defined"),
        ("%a:i32 = lane_id; %a:i32 = lane_id", "line 4: %a is defined twice"),
        ("%a:i33 = lane_id", "line 3"),
    ],
)
def test_parser_rejects(body, problem):
    with pytest.raises(ParseError, match=problem):
        kernel_of(body)


def test_interpreter_checks_bounds():
    program = kernel_of(
        "%p:i64 = param offset=0; store %p, 1:i1, 0:i64 space=global order=weak scope=thread; exit"
    )
    with pytest.raises(Fault, match="illegal access of 8 bytes"):
        engines.interpreted(program, (1, 1, 1), (1, 1, 1), np.zeros(1, np.uint32))
