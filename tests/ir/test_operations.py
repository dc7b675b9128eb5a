"""Every pure operation, for every type and attribute: native code against the interpreter.

The two share no arithmetic: the interpreter computes with exact fractions. It is itself checked
against numpy wherever numpy has the operation.
"""

import itertools

import numpy as np
import pytest

from cubinkit.ir import F16, F32, F64, I1, I8, I16, I32, I64, Builder, Function, Kind, Program
from cubinkit.ir.ops import SIGNATURES
from cubinkit.ir.verify import VerifyError, verify

from support import engines

COUNT = 256
CHOICES = {"I": (I32, I64), "J": (I8, I16, I32, I64), "F": (F32, F64), "G": (F16, F32, F64)}
CHOICES |= {
    "T": (I32, F64),
    "U": (F32, I64),
    "i1": (I1,),
    "i32": (I32,),
    "i64": (I64,),
    "f32": (F32,),
}
SPECIAL = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    1.5,
    2.5,
    -2.5,
    np.inf,
    -np.inf,
    np.nan,
    2.0**31,
    -(2.0**31),
    2.0**63,
    65520,
]
NUMPY = {
    "fadd": np.add,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "fsqrt": np.sqrt,
    "fround": np.rint,
    "add": np.add,
    "mul": np.multiply,
    "umin": np.minimum,
    "popcount": np.bitwise_count,
    "fconvert": lambda x: x,
    "itof": lambda x: x,
}


def dtype(type):
    return np.dtype(f"{'f' if type.is_float else 'u'}{type.size}")


def samples(type, seed):
    """Bit patterns, widened to 64 bits."""
    chance = np.random.default_rng(seed)
    bits = chance.integers(0, type.mask, COUNT, np.uint64, endpoint=True)
    if type.is_float:
        moderate = chance.normal(size=96) * 2.0 ** chance.integers(-8, 8, 96)
        numbers = np.concatenate([chance.choice(SPECIAL, 64), moderate]).astype(dtype(type))
        bits[:160] = numbers.view(dtype(type.integer))
        bits[160:176] >>= np.uint64(12)
    else:
        edges = [0, 1, type.mask, type.mask >> 1, type.mask // 2 + 1]
        bits[:64] = chance.choice(np.array(edges, np.uint64), 64)
        bits[64:128] >>= chance.integers(0, type.bits, 64, np.uint64)
    return bits


def program_for(name, sources, result, attrs):
    function = Function("k")
    b = Builder(function.add_block())
    offset = b("shl", b.resize(b.make("thread_id", I32, axis=0), I64), 3)
    places = [b("add", b.make("param", I64, offset=8 * i), offset) for i in range(len(sources) + 1)]
    args = [
        b.cast(b.resize(b.load("global", at, [I64])[0], t.integer), t)
        for at, t in zip(places[1:], sources, strict=True)
    ]
    (value,) = b.append(name, args, [result], **attrs)
    b.store("global", places[0], [b.resize(b.bits(value), I64)])
    b.end("exit", [], [])
    return Program([function])


def variants(name):
    signature = SIGNATURES[name]
    choices = CHOICES | ({"F": CHOICES["G"]} if name in ("fconvert", "itof") else {})
    variables = sorted({*signature.args, *signature.results})
    for types in itertools.product(*(choices[variable] for variable in variables)):
        bound = dict(zip(variables, types, strict=True))
        for values in itertools.product(*signature.attrs.values()):
            attrs = dict(zip(signature.attrs, values, strict=True))
            case = [bound[arg] for arg in signature.args], bound[signature.results[0]], attrs
            try:
                verify(program_for(name, *case))
            except VerifyError:
                continue
            yield case


def run(engine, program, result, inputs):
    out = np.zeros(COUNT, np.uint64)
    engine(program, (1, 1, 1), (COUNT, 1, 1), out, *inputs)
    return out.astype(dtype(result.integer)).view(dtype(result))


def assert_same(got, expected, message, nan_bits_matter):
    same = got.view(f"u{got.itemsize}") == expected.view(f"u{got.itemsize}")
    same |= np.isnan(got) & np.isnan(expected) & (not nan_bits_matter)
    assert same.all(), f"{message}: {got[~same][:3]} should be {expected[~same][:3]}"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", [n for n, s in SIGNATURES.items() if s.kind is Kind.PURE and n != "estimate"]
)
def test_exact_operation(name):
    cases = list(variants(name))
    assert cases
    for sources, result, attrs in cases:
        program, message = program_for(name, sources, result, attrs), f"{sources} {result} {attrs}"
        inputs = [samples(type, seed) for seed, type in enumerate(sources)]
        expected = run(engines.interpreted, program, result, inputs)
        for engine in (engines.native, engines.first_tier, engines.one_lane):
            assert_same(run(engine, program, result, inputs), expected, message, result is not F64)
        if name in NUMPY and attrs.get("round", "nearest") == "nearest" and not attrs.get("signed"):
            typed = [
                x.astype(dtype(t.integer)).view(dtype(t))
                for x, t in zip(inputs, sources, strict=True)
            ]
            assert_same(expected, NUMPY[name](*typed).astype(dtype(result)), message, False)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("engine", [engines.interpreted, engines.native])
@pytest.mark.parametrize(
    ("function", "exact", "relative", "absolute"),
    [  # The PTX ISA's bounds for the .approx instructions, or tighter ones.
        ("rsqrt", lambda x: 1 / np.sqrt(x), 2**-22.9, 0),
        ("exp2", np.exp2, 2**-22, 2**-149),
        ("log2", np.log2, 2**-22, 0),
        ("sin_turns", lambda x: np.sin(2 * np.pi * (x % 1)), 0, 2**-22),
        ("cos_turns", lambda x: np.cos(2 * np.pi * (x % 1)), 0, 2**-22),
        ("tanh", np.tanh, 2**-18, 0),
    ],
)
def test_estimate(function, exact, relative, absolute, engine):
    bits = samples(F32, 0)
    got = run(engine, program_for("estimate", [F32], F32, {"function": function}), F32, [bits])
    expected = exact(bits.astype(np.uint32).view(np.float32).astype(np.float64))
    expected[expected > np.finfo(np.float32).max] = np.inf
    np.testing.assert_allclose(got, expected, relative, absolute)
