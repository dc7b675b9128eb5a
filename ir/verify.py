"""The verifier. It enforces that

- operations are known, with the declared attributes and types;
- each block ends in its only terminator, whose edges match the targets' parameters;
- every block is reachable, and the entry has no predecessor;
- a value is defined once, and its definition dominates its uses;
- the kernel exits and has no parameters; a callee returns in one place at most;
- calls match their callees, and no function reaches itself.

It does not check alignment, bounds or that control flow is reducible.
"""

from collections.abc import Iterator, Sequence

from .cfg import Flow, components
from .nodes import F32, I32, I64, Block, Const, Function, Op, Program, Type, Undefined, Value
from .ops import KIND, OFFSET_SPACES, OPTIONAL, SIGNATURES, Kind
from .outline import Outline

_EDGE_COUNTS = {"jump": 1, "branch": 2}
_WIDTH_RULES = {"zext": int.__lt__, "sext": int.__lt__, "trunc": int.__gt__, "bitcast": int.__eq__}


class VerifyError(ValueError):
    """A program breaks the rules. `problems` has a line for each."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _matches(pattern: list[str], types: list[Type], bound: dict[str, Type]) -> bool:
    if pattern == ["*"]:
        return True
    if pattern and pattern[-1].endswith("*"):
        pattern = pattern[:-1] + [pattern[-1][:-1]] * max(1, len(types) - len(pattern) + 1)

    def fits(name: str, type: Type) -> bool:
        if name.islower():
            return type.text == name
        kind_fits = name in "TUA" or type.is_float == (name in "FG")
        return kind_fits and bound.setdefault(name, type) is type

    return len(pattern) == len(types) and all(map(fits, pattern, types))


def _check_op(op: Op) -> Iterator[str]:
    signature = SIGNATURES[op.name]
    if op.attrs.keys() - OPTIONAL.get(op.name, set()) != signature.attrs.keys():
        yield f"has attributes {sorted(op.attrs)}, expected {sorted(signature.attrs)}"
        return
    for key, allowed in signature.attrs.items():
        value = op.attrs[key]
        if not (isinstance(value, allowed) if isinstance(allowed, type) else value in allowed):
            yield f"{key} cannot be {value!r}"
            return
    bound = {"A": I32 if op.attrs.get("space") in (*OFFSET_SPACES, "cluster") else I64}
    args, results = _types(op.args), _types(op.results)
    if not (_matches(signature.args, args, bound) and _matches(signature.results, results, bound)):
        found = " ".join(map(str, [*args, "->", *results]))
        yield f"has types {found}, expected {' '.join([*signature.args, '->', *signature.results])}"
    elif op.name in _WIDTH_RULES and not _WIDTH_RULES[op.name](args[0].bits, results[0].bits):
        yield f"cannot make {results[0]} from {args[0]}"
    elif op.attrs.get("round") == "odd" and results != [F32]:
        yield "rounds to odd, which only an f32 can"
    edges = len(op.attrs["cases"]) + 1 if op.name == "switch" else _EDGE_COUNTS.get(op.name, 0)
    if len(op.edges) != edges:
        yield f"has {len(op.edges)} edges, expected {edges}"
    if any(_types(edge.args) != _types(edge.target.params) for edge in op.edges):
        yield "passes values that do not match the target's parameters"


def _check_role(op: Op, function: Function, program: Program) -> Iterator[str]:
    is_far_callee = isinstance(program, Outline) and program.is_callee
    if op.name == "return" and function is program.kernel and not is_far_callee:
        yield "is not allowed in a kernel"
    elif op.name == "call":
        callee = next((f for f in program.functions[1:] if f.name == op.attrs.get("callee")), None)
        if callee is None:
            yield "names no function"
        elif _types(op.args) != _types(callee.blocks[0].params) or any(
            _types(end.args) != _types(op.results) for end in callee.ops() if end.name == "return"
        ):
            yield "does not match its callee's types"


def _check_structure(function: Function) -> Iterator[str]:
    if not function.blocks:
        yield "has no blocks"
    known = set(function.blocks)
    for index, block in enumerate(function.blocks):
        if unknown := [op.name for op in block.ops if op.name not in KIND]:
            yield f"^b{index}: unknown operation {unknown[0]}"
        elif [op for op in block.ops if KIND[op.name] is Kind.TERMINATOR] != (
            block.ops[-1:] or [0]
        ):
            yield f"^b{index}: must end in its only terminator"
        elif not known.issuperset(block.successors) or function.blocks[0] in block.successors:
            yield f"^b{index}: jumps to the entry or out of the function"


def _check_function(function: Function, program: Program) -> Iterator[str]:
    if problems := list(_check_structure(function)):
        yield from problems
        return
    if function is program.kernel and function.blocks[0].params:
        yield "a kernel has no parameters"
    if sum(op.name == "return" for op in function.ops()) > 1:
        yield "returns in more than one place"
    flow = Flow(function)
    labels = {block: f"^b{index}" for index, block in enumerate(function.blocks)}
    yield from (f"{labels[b]}: is unreachable" for b in function.blocks if b not in flow.rank)
    home: dict[Value, Block] = {}
    for block in flow.blocks:
        home.update(dict.fromkeys(block.params, block))
        for op in block.ops:
            problems = [*_check_op(op), *_check_role(op, function, program)]
            if not all(
                isinstance(value, Const | Undefined)
                or (value in home and flow.dominates(home[value], block))
                for value in op.operands()
            ):
                problems.append("uses a value whose definition does not dominate it")
            if any(value in home or value.op is not op for value in op.results):
                problems.append("defines a value that is defined elsewhere")
            home.update(dict.fromkeys(op.results, block))
            yield from (f"{labels[block]}: {op.name} @{op.address:#x} {text}" for text in problems)


def _recursive(program: Program) -> list[str]:
    called = {
        function.name: [op.attrs["callee"] for op in function.ops() if op.name == "call"]
        for function in program.functions[1:]
    }
    groups = components(list(called), called.__getitem__)
    return [first for first, *others in groups if others or first in called[first]]


def verify(program: Program) -> None:
    """Raise `VerifyError` unless the program keeps every rule."""
    problems = [
        f"{function.name}: {problem}"
        for function in program.functions
        for problem in _check_function(function, program)
    ]
    problems = problems or [f"{name}: reaches itself" for name in _recursive(program)]
    if problems or not program.functions:
        raise VerifyError(problems or ["the program has no kernel"])
