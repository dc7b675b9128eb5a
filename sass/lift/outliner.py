"""A kernel as an outline: its control flow is lifted, and the rest is instances of templates."""

from contextlib import suppress
from weakref import WeakKeyDictionary

from ...fatbin import Cubin, Kernel
from ...ir import I32, Block, Builder, Const, Unsupported
from ...ir.cfg import reverse_postorder
from ...ir.inline import MAX_INSTRUCTIONS, TooLarge
from ...ir.outline import CELL, CONSTANT, PARAMETER, TAG_BITS, Outline, Template
from ..decoder import decode
from ..operands import Constant
from .cells import CellMachine, cell_of
from .code import Code
from .control import FunctionLifter, KernelLifter, code_of
from .link import Linked
from .templates import MEANING, Datum, Matched, Templates, templates_of

# A template and its instance, or several of each.
Instances = tuple[list[Template], bytes]
# Those of each function that has been checked, and that a module's kernels have in common.
_CALLEES: WeakKeyDictionary[Cubin, dict[int, set[int]]] = WeakKeyDictionary()


class NoFunction(Unsupported):
    """A call has gone astray, which is the program's fault."""


class _FunctionOutliner(FunctionLifter):
    machine = CellMachine
    owner: "_KernelOutliner"

    def _append(self, templates: dict[Template, None], instances: list[bytes]) -> None:
        if instances:
            self.m.b.append("instances", words=b"".join(instances), templates=dict(templates))
            templates.clear()
            instances.clear()

    def lift_all(self, run: range) -> None:
        m, owner, words = self.m, self.owner, self.code.words
        known, in_place = owner.templates.words, owner.in_place
        templates: dict[Template, None] = {}
        instances: list[bytes] = []
        m.b.address = run.start
        for address in run:
            word = words[address] & MEANING
            shape, _, instance = matched = known.get(word) or owner.templates.match(word)
            template = shape.template
            if template and not m.sync_masks and not m.quad and address not in in_place:
                if shape.branches:
                    self._append(templates, instances)
                if instance is None:
                    helpers, instance = owner.with_constants(word, matched, address)
                    templates.update(dict.fromkeys(helpers))
                if instance:
                    templates[template] = None
                    instances.append(instance)
                    if shape.branches:
                        m.begin(decode(word, owner.arch), address)
                        with m.only_where_guarded():
                            self._append(templates, instances)
                    continue
            self._append(templates, instances)
            self.lift_one(address, decode(word, owner.arch), run)
        self._append(templates, instances)


class _KernelOutliner(KernelLifter):
    def __init__(self, code: Code, templates: Templates) -> None:
        super().__init__(code)
        self.templates, self.arch = templates, code.kernel.cubin.arch
        self.in_place = {*code.relocated, *code.allocations}
        self._constants: dict[tuple[object, ...], tuple[int, Template | None]] = {}
        self._instances: dict[tuple[int, int], Instances] = {}

    def function_lifter(self, entry: int, is_callee: bool) -> FunctionLifter:
        return _FunctionOutliner(self, entry, is_callee)

    def _constant(
        self, datum: Datum, bits: int, index: int, address: int
    ) -> tuple[int, Template | None]:
        """What fills the hole, and the template that puts it into a cell if one must."""
        place = datum.field.read(bits)
        assert isinstance(place, Constant) and isinstance(place.bank, int)
        b = Builder(Block())
        b.address = address
        value = self.banks.read(b, place.bank, Const(I32, place.offset + datum.part), I32)
        if isinstance(value, Const):
            return value.bits << TAG_BITS | CONSTANT, None
        if (op := value.made_by("param")) and op.attrs["offset"] % I32.size == 0:
            return op.attrs["offset"] // I32.size << TAG_BITS | PARAMETER, None
        cell = cell_of(("constant", index))
        b.append("set", [value], (), **cell)
        return cell["cell"] << TAG_BITS | CELL, Template(b.block.ops, 0)

    def _instantiate(self, word: int, matched: Matched, address: int, base: int) -> Instances:
        shape, words, helpers = matched.shape, list(matched.registers), list[Template]()
        for index, datum in enumerate(shape.data):
            if not datum.is_constant:
                words.append(self.templates.number(datum, word))
                continue
            key = datum, word & datum.field.data, index, base
            if key not in self._constants:
                self._constants[key] = self._constant(*key[:3], address)
            filling, helper = self._constants[key]
            words.append(filling)
            helpers += [helper] if helper else []
        assert shape.template
        return helpers, b"".join(
            [*(each.instance() for each in helpers), shape.template.instance(*words)]
        )

    def with_constants(self, word: int, matched: Matched, address: int) -> Instances:
        """Nothing, if the kernel cannot read one of them. Each function has banks of its own."""
        is_own = address < self.code.kernel.section.size
        base = 0 if is_own else self.code.linked.piece_at(address).base
        if (word, base) not in self._instances:
            try:
                self._instances[word, base] = self._instantiate(word, matched, address, base)
            except Unsupported:
                return [], b""
        return self._instances[word, base]


def _outline(code: Code) -> Outline:
    is_callee = code.entry != code.kernel.symbol.value
    program, _ = _KernelOutliner(code, templates_of(code.kernel.cubin.arch)).lift(is_callee)
    return Outline(**vars(program), is_callee=is_callee)


def _code(kernel: Kernel, alone: int | None = None) -> Code:
    return code_of(kernel, templates_of(kernel.cubin.arch).decode, alone)


def outline_function(kernel: Kernel, address: int) -> Outline:
    """What a far call of the kernel has reached."""
    if not Linked(kernel).may_start_function(address):
        raise NoFunction(f"a call of an unknown place, {address:#x}")
    return _outline(_code(kernel, address))


def check_functions(kernel: Kernel) -> None:
    """Refuse the kernel unless every function that it can reach has an outline."""
    shared = _CALLEES.setdefault(kernel.cubin, {})

    def callees(address: int) -> set[int]:
        known = shared if address >= kernel.section.size else {}
        if address not in known:
            _outline(code := _code(kernel, address))
            known[address] = {each for call in code.transfers.values() for each in call.callees}
        return known[address]

    reverse_postorder([kernel.symbol.value], callees)


def outline(kernel: Kernel) -> Outline:
    """It is refused just where `lift` would refuse it, but for its size.

    If its calls are too large to expand, they are far. The functions are then checked beforehand
    only if they are within the limit with one copy of each.
    """
    with suppress(TooLarge):
        if (code := _code(kernel)).expanded_size() <= MAX_INSTRUCTIONS:
            return _outline(code)
        check_functions(kernel)
    return _outline(_code(kernel, kernel.symbol.value))
