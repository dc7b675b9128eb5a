"""Tensor cores, with the fragment layouts of the PTX ISA.

The elements are small whole numbers, so the sums are exact however the hardware rounds.
"""

from functools import partial

from .case import WARP, case, combinations, dotted
from .memory import listed
from .numbers import FLOATS, bits_of, clamp, fields, integer, join


def size_of(t):
    return 32 if t == "tf32" else bits_of(t)


def encode(t, number):
    return FLOATS[t].code(float(number)) << 13 * (t == "tf32") if t in FLOATS else number


def decode(t, code):
    return FLOATS[t].value(code >> 13 * (t == "tf32")) if t in FLOATS else integer(t, code)


def place(matrix, t, rows, lane, index):
    """The row and column of a lane's element."""
    group, member = divmod(lane, 4)
    if matrix == "c":
        return group + 8 * (index // 2), 2 * member + index % 2
    run = max(32 // size_of(t), 1)
    register, within = divmod(index, run)
    if matrix == "b":
        return (4 * register + member) * run + within, group
    block, lower = divmod(register, rows // 8)
    return group + 8 * lower, (4 * block + member) * run + within


def quad_place(orders, matrix, t, rows, lane, index):
    """The same for the four independent products of m8n8k4."""
    upper, member = 4 * (lane >= 16), lane % 4
    if matrix == "c" and t == "f32":
        return upper + lane % 2 + (index & 2), (index & 4) + (lane & 2) + index % 2
    if matrix == "c" or (matrix, orders[0]) == ("a", "row"):
        return upper + member, index
    if matrix == "a":
        return upper + index, member
    return (member, upper + index) if orders[1] == "row" else (index, upper + member)


def product(shape, a, b, c, sms, orders=("row", "col"), before="", after=""):
    (m, n, k), quads = shape, shape == (8, 8, 4) and a == "f16"
    types, where = {"a": a, "b": b, "c": c}, partial(quad_place, orders) if quads else place
    counts = {
        x: size * (4 if quads else 1) // WARP
        for x, size in zip("abc", (m * k, k * n, m * n), strict=True)
    }
    word = "b64" if a == "f64" else "b32"
    runs = {x: bits_of(word) // size_of(types[x]) for x in "abc"}
    owners = [x for x in "abc" for _ in range(counts[x] // runs[x])]

    def prepare(columns, chance):
        def element(t):
            return (
                encode(t, chance.randint(-4, 4)) if t in FLOATS else chance.getrandbits(size_of(t))
            )

        def near_limits(t):
            return (
                chance.choice([2**31 - 1, 2**31, 0]) + chance.randint(-99, 99)
                if t == "s32"
                else element(t)
            )

        return [
            [
                join([near_limits(types[x]) for _ in range(runs[x])], size_of(types[x]))
                for _ in column
            ]
            for x, column in zip(owners, columns, strict=True)
        ]

    def model(*columns):
        cells = {}
        for x, t in types.items():
            for lane in range(WARP):
                words = [
                    column[lane]
                    for owner, column in zip(owners, columns, strict=True)
                    if owner == x
                ]
                for index, code in enumerate(
                    fields(join(words, bits_of(word)), size_of(t), counts[x])
                ):
                    cells[x, lane // 4 % 4 * quads, *where(x, t, m, lane, index)] = decode(t, code)

        def result(lane, index):
            quad, (row, column) = lane // 4 % 4 * quads, where("c", c, m, lane, index)
            pairs = ((cells["a", quad, row, at], cells["b", quad, at, column]) for at in range(k))
            total = cells["c", quad, row, column] + sum(
                x ^ y if "xor" in after else x * y for x, y in pairs
            )
            return clamp(c, total) if before == "satfinite" else encode(c, total)

        wholes = (
            join([result(lane, i) for i in range(counts["c"])], size_of(c)) for lane in range(WARP)
        )
        return [fields(whole, bits_of(word), owners.count("c")) for whole in wholes]

    groups = (
        "{" + ", ".join(f"%a{i}" for i, owner in enumerate(owners) if owner == x) + "}"
        for x in "abc"
    )
    name = dotted(f"mma.sync.aligned.m{m}n{n}k{k}", *orders, before, c, a, b, c, after)
    code = f"{name} {listed('d', owners.count('c'))}, {', '.join(groups)}"
    case(code, f"{word} " * owners.count("c"), f"{word} " * len(owners), model, sms, True, prepare)


for first, second, c in combinations("row col", "row col", "f16 f32"):
    product((8, 8, 4), "f16", "f16", c, 70, (first, second))
for (c,) in combinations("f16 f32"):
    product((16, 8, 8), "f16", "f16", c, 75)
    product((16, 8, 16), "f16", "f16", c, 80)
for t, k in (("bf16", 8), ("bf16", 16), ("tf32", 4), ("tf32", 8)):
    product((16, 8, k), t, t, "f32", 80)
product((8, 8, 4), "f64", "f64", "f64", 80)
for k in (4, 8, 16):
    product((16, 8, k), "f64", "f64", "f64", 90)
for a, b, c, k in combinations("e4m3 e5m2", "e4m3 e5m2", "f16 f32", "16 32"):
    product((16, 8, int(k)), a, b, c, 89)
for bits, signs, finite in combinations("8 4", "ss su us uu", "_ satfinite"):
    for m, k in ((8, 128), (16, 128), (16, 256)):
        a, b = (sign + bits for sign in signs)
        if not finite or signs == "su":
            product((m, 8, k // int(bits)), a, b, "s32", 75 if m == 8 else 80, before=finite)
for (operation,) in combinations("xor and"):
    for m, k in ((8, 128), (16, 128), (16, 256)):
        first = 75 if (m, operation) == (8, "xor") else 80
        product((m, 8, k), "b1", "b1", "s32", first, after=f"{operation}.popc")


def cell(transposed, lane, half):
    row, column = lane // 4, 2 * (lane % 4) + half
    return (column, row) if transposed else (row, column)


def load_matrices(count, transposed, low, high):
    rows = [fields(y << 64 | x, 16, 8) for x, y in zip(low, high, strict=True)]

    def word(lane, matrix):
        places = (cell(transposed, lane, half) for half in (0, 1))
        return join([rows[8 * matrix + row][column] for row, column in places], 16)

    return [[word(lane, matrix) for matrix in range(count)] for lane in range(WARP)]


def store_matrices(transposed, *columns):
    rows = [[0] * 8 for _ in range(WARP)]
    for matrix, words in enumerate(columns):
        for lane, half in ((lane, half) for lane in range(WARP) for half in (0, 1)):
            row, column = cell(transposed, lane, half)
            rows[8 * matrix + row][column] = words[lane] >> 16 * half
    return [fields(join(row, 16), 64, 2) for row in rows]


for count, transposed in combinations("1 2 4", "_ trans"):
    ending, count = dotted(f"sync.aligned.m8n8.x{count}", transposed, "shared.b16"), int(count)
    code = "st.shared.v2.b64 [%s], {%a0, %a1}; bar.sync 0; "
    code += f"ldmatrix.{ending} {listed('d', count)}, [%s]"
    case(code, "b32 " * count, "b64 b64", partial(load_matrices, count, transposed), 75, True)
    code = "st.shared.v2.b64 [%s], {0, 0}; bar.sync 0; "
    code += f"stmatrix.{ending} [%s], {listed('a', count)}; "
    code += "bar.sync 0; ld.shared.v2.b64 {%d0, %d1}, [%s]"
    case(code, "b64 b64", "b32 " * count, partial(store_matrices, transposed), 90, True)


def transpose(words):
    rows = store_matrices(True, words)
    return load_matrices(1, False, *zip(*rows, strict=True))


case("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "b32", transpose, 75, True)
