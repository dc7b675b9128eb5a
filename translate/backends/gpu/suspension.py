"""A block that keeps waiting puts its state into a frame and ends. A later round resumes it.

So no work-group depends on another's running at the same time. A frame has each thread's variables
and stack, and then the shared memory.
"""

from collections.abc import Callable

from ....ir import I32, I64, Builder, Const, Value
from .arguments import RESERVED, Arguments
from .helpers import Builtin
from .rounds import Turn
from .statements import Assign, Goto, If, Label, Repeat, Statement, building

_ZERO, _WORD = Const(I32, 0), Const(I32, I32.size)


def _for_words(
    first: Value, end: Value, step: Value, move: Callable[[Builder, Value], None]
) -> list[Statement]:
    offset, after, body = Value(I32), object(), list[Statement]()
    with building(body) as b:
        is_over = b.compare("uge", offset, end)
    body.append(If(is_over, [Goto(after)]))
    with building(body) as b:
        move(b, offset)
        following = b("add", offset, step)
    body.append(Assign([(offset, following)]))
    return [Assign([(offset, first)]), Repeat(body, object(), after), Label(after)]


class Frame:
    def __init__(self, arguments: Arguments, variables: list[Value], has_stack: bool) -> None:
        self._variables = sorted(variables, key=lambda each: -each.type.size)
        self._stack_size = arguments.stack_size * has_stack
        size = self._stack_size + sum(max(each.type.size, I32.size) for each in variables)
        size += -size % I64.size
        arguments.note_frames(size)
        b, self._arguments = arguments.prologue, arguments
        self._thread, self._threads = Builtin.LOCAL_ID(b, 0), Builtin.LOCAL_SIZE(b, 0)
        start = arguments.of_turn(Turn.FRAME, I64)
        self._own, self._shared = (
            b("add", start, b.resize(b("mul", count, size), I64))
            for count in (self._thread, self._threads)
        )
        arguments.names |= {self._own: "own_frame", self._shared: "shared_frame"}

    def _places(self, b: Builder) -> list[tuple[Value, Value]]:
        found, offset = list[tuple[Value, Value]](), self._stack_size
        for each in self._variables:
            found.append((each, b("add", self._own, offset)))
            offset += max(each.type.size, I32.size)
        return found

    def _copy_memory(self, saves: bool) -> list[Statement]:
        def mover(space: str, start: Value) -> Callable[[Builder, Value], None]:
            def move(b: Builder, offset: Value) -> None:
                places = (space, offset), ("global", b("add", start, b.resize(offset, I64)))
                source, target = places if saves else places[::-1]
                b.store(*target, b.load(*source, [I32]))

            return move

        with building(code := list[Statement]()) as b:
            end = b("add", self._arguments.reserved(b, RESERVED), I32.size * len(RESERVED))
            first, step = b("mul", self._thread, _WORD), b("mul", self._threads, _WORD)
        code += _for_words(first, end, step, mover("shared", self._shared))
        if self._stack_size:
            code += _for_words(
                _ZERO, Const(I32, self._stack_size), _WORD, mover("local", self._own)
            )
        return code

    def save(self, suspends: Value) -> list[Statement]:
        """All the block's threads must agree, and have just passed a barrier."""
        with building(saving := list[Statement]()) as b:
            for variable, place in self._places(b):
                bits = b.bits(variable)
                b.store("global", place, [bits if bits.type is I64 else b.resize(bits, I32)])
        with building(code := list[Statement]()) as b:
            flag = b("add", self._arguments.turn(), Turn.SUSPENDED)
            b.store("global", flag, [b.resize(suspends, I32)], b.compare("eq", self._thread, 0))
        return [*code, If(suspends, saving + self._copy_memory(saves=True))]

    def restore(self) -> list[Statement]:
        with building(loading := list[Statement]()) as b:
            pairs = list[tuple[Value, Value]]()
            for variable, place in self._places(b):
                integer = variable.type.integer
                (bits,) = b.load("global", place, [I64 if integer is I64 else I32])
                pairs.append((variable, b.cast(b.resize(bits, integer), variable.type)))
        loading += [Assign(pairs), *self._copy_memory(saves=False)]
        with building(code := list[Statement]()) as b:
            resumes = b.compare("ne", self._arguments.of_turn(Turn.SUSPENDED, I32), 0)
            Builtin.BARRIER.do(b)  # every thread has read its turn's number from shared memory
        code.append(If(resumes, loading))
        with building(code) as b:
            Builtin.BARRIER.do(b)
        return code
