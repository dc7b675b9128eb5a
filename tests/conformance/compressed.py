"""Products with a sparse A, scale factors or narrow floats, and matrices of bytes.

The PTX ISA has the layouts of metadata and scale factors only as figures, so they are written here
as CUTLASS has them. The numbers are small, so the sums are exact however the hardware rounds.
"""

from functools import partial

from .case import WARP, case, combinations, dotted
from .matrices import decode, encode, place, size_of
from .memory import listed
from .numbers import FLOATS, clamp, fields, join

PAIRS = (0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110)
# For each way to hold elements, a type of that size and how far they are shifted up in it.
CONTAINERS = {"e2m1": ("b8", 2), "e2m3": ("b8", 0), "e3m2": ("b8", 0)}


def chunks_of(lane, size, chunks, selector):
    """The row and the chunk that each four bits of a lane's metadata are for."""
    row, member = divmod(lane, 4)
    owners = chunks // 4
    if member // owners != selector:
        return []
    if size >= 16:
        return [(row + 8 * (at // 4), 4 * (member % owners) + at % 4) for at in range(8)]
    return [(row + 8 * (member % 2), 8 * (member % owners // 2) + at) for at in range(8)]


def expanded(stored, code, size):
    """A chunk with its zeros."""
    if size == 32:
        return {0b0100: [stored[0], 0], 0b1110: [0, stored[0]]}[code]
    run, whole = len(stored) // 2, [0] * 2 * len(stored)
    for half, index in enumerate(fields(code, 2, 2)):
        whole[index * run : (index + 1) * run] = stored[half * run : (half + 1) * run]
    return whole


def product(k, a, b, c, sms, kind="", selector=None, scale=None, finite=""):
    """`scale` has the type, the count, and the byte and the thread for A and for B."""
    sparse, packed = selector is not None, kind in ("mxf4", "mxf4nvf4")
    types = {"a": a, "b": b, "c": c}
    held = {x: (t, 0) if packed else CONTAINERS.get(t, (t, 0)) for x, t in types.items()}
    sizes = {x: size_of(held[x][0]) for x in "abc"}
    cells = {"a": 16 * k >> sparse, "b": 8 * k, "c": 128}
    owners = [x for x in "abc" for _ in range(cells[x] * sizes[x] // 1024)]
    each = {32: 1, 4: 4}.get(sizes["a"], 2)  # the stored elements of a chunk

    def prepare(columns, chance):
        def word(x):
            t, count = types.get(x), 32 // sizes.get(x, 4)
            if x == "metadata":
                return join(chance.choices(PAIRS[::5] if a == "tf32" else PAIRS, k=8), 4)
            if x == "scale":
                return join(
                    chance.choices(
                        [126, 127, 129] if scale[0] == "ue8m0" else [0x30, 0x3C, 0x42], k=4
                    ),
                    8,
                )
            if t not in FLOATS:
                return (
                    chance.choice([2**31 - 99, 2**31 + 99, 7])
                    if x == "c"
                    else chance.getrandbits(32)
                )
            numbers = [0, 1, -1, 2, -3, 0.5, 4, -4] + [6, -6, 1.5] * (c == "f32")
            return join(
                [encode(t, n) << held[x][1] for n in chance.choices(numbers, k=count)], sizes[x]
            )

        roles = owners + ["metadata"] * sparse + ["scale"] * 2 * bool(scale)
        return [[word(x) for _ in column] for x, column in zip(roles, columns, strict=True)]

    def model(*columns):
        found = {}
        for x, lane in ((x, lane) for x in "abc" for lane in range(WARP)):
            words = [
                column[lane] for owner, column in zip(owners, columns, strict=False) if owner == x
            ]
            for index, code in enumerate(fields(join(words, 32), sizes[x], cells[x] // WARP)):
                found[x, *place(x, held[x][0], 16, lane, index)] = decode(
                    types[x], code >> held[x][1]
                )
        left = [[found["a", row, at] for at in range(k >> sparse)] for row in range(16)]
        right = [[found["b", at, column] for at in range(k)] for column in range(8)]
        if sparse:
            chunks, codes = k // 2 // each, {}
            for lane, word in enumerate(columns[len(owners)]):
                codes |= zip(
                    chunks_of(lane, sizes["a"], chunks, selector), fields(word, 4, 8), strict=False
                )
            left = [
                [
                    x
                    for at in range(chunks)
                    for x in expanded(line[at * each :][:each], codes[row, at], sizes["a"])
                ]
                for row, line in enumerate(left)
            ]
        if scale:
            t, count, (byte_a, pair), (byte_b, thread) = scale

            def scaled(line, word, byte):
                factors = [
                    2.0 ** (x - 127) if t == "ue8m0" else decode("e4m3", x)
                    for x in fields(word, 8, 4)
                ]
                return [x * factors[byte + at // (k // count)] for at, x in enumerate(line)]

            left = [
                scaled(x, columns[-2][row % 8 * 4 + 2 * pair + row // 8], byte_a)
                for row, x in enumerate(left)
            ]
            right = [scaled(x, columns[-1][4 * at + thread], byte_b) for at, x in enumerate(right)]

        def result(lane, index):
            row, column = place("c", c, 16, lane, index)
            total = found["c", row, column] + sum(
                x * y for x, y in zip(left[row], right[column], strict=True)
            )
            return clamp(c, total) if finite else encode(c, total)

        wholes = (join([result(lane, at) for at in range(4)], sizes["c"]) for lane in range(WARP))
        return [fields(whole, 32, owners.count("c")) for whole in wholes]

    operands = [listed("d", owners.count("c"))]
    operands += [
        "{" + ", ".join(f"%a{i}" for i, o in enumerate(owners) if o == x) + "}" for x in "abc"
    ]
    operands += [f"%a{len(owners)}, {selector}"] * sparse
    for side, (byte, thread) in enumerate(scale[2:] if scale else ()):
        operands.append(f"%a{len(owners) + sparse + side}, {{{byte}, {thread}}}")
    name = dotted("mma", "sp::ordered_metadata" * sparse, f"sync.aligned.m16n8k{k}.row.col", finite)
    name = dotted(name, kind and f"kind::{kind}", scale and f"block_scale.scale_vec::{scale[1]}X")
    code = f"{dotted(name, c, a, b, c, scale and scale[0])} {', '.join(operands)}"
    sources = len(owners) + sparse + 2 * bool(scale)
    case(code, "b32 " * owners.count("c"), "b32 " * sources, model, sms, True, prepare)


for t, c in (("f16", "f16"), ("f16", "f32"), ("bf16", "f32"), ("tf32", "f32")):
    for k, selector in ((256, 0), (256, 3), (512, 0), (512, 1)):
        product(k // size_of(t), t, t, c, 80, selector=selector)
for bits, signs in combinations("8 4", "ss us"):
    for k, selector in ((256, 0), (256, 1), (512, 0)):
        a, b = (sign + bits for sign in signs)
        product(k // int(bits), a, b, "s32", 80, selector=selector, finite="satfinite" * selector)
for a, b in combinations("e4m3 e5m2", "e4m3 e5m2"):
    product(64, a, b, "f32", 89, selector=0)

RTX = (120, 121)
for a, b in (("e2m1", "e2m1"), ("e3m2", "e4m3"), ("e5m2", "e2m3"), ("e2m3", "e2m1")):
    for k, selector in ((32, None), (64, 0)):
        product(k, a, b, "f32", RTX, "f8f6f4", selector)
        product(k, a, b, "f16", RTX, "f8f6f4", selector)
        product(k, a, b, "f32", RTX, "mxf8f6f4", selector, ("ue8m0", 1, (3, 1), (1, 2)))
for k, selector in ((64, None), (128, 0)):
    four_bits = partial(product, k, "e2m1", "e2m1", "f32", RTX)
    four_bits("mxf4", selector, ("ue8m0", 2, (2, 0), (0, 3)))
    four_bits("mxf4nvf4", selector, ("ue8m0", 2, (0, 1), (2, 0)))
    four_bits("mxf4nvf4", selector, ("ue4m3", 4, (0, 1), (0, 1)))


def load_bytes(count, bits, square, low, high):
    rows = [fields(y << 64 | x, bits, 16) for x, y in zip(low, high, strict=True)]

    def word(lane, index):
        group, columns = lane // 4, range(lane % 4 * 4, lane % 4 * 4 + 4)
        if square:
            return join([rows[index // 2 * 16 + at][group + index % 2 * 8] for at in columns], 8)
        return join([rows[8 * index + group][at] for at in columns], 8)

    return [[word(lane, index) for index in range(count << square)] for lane in range(WARP)]


def store_bytes(*columns):
    rows = [[0] * 16 for _ in range(WARP)]
    for matrix, words in enumerate(columns):
        for lane, index in ((lane, index) for lane in range(WARP) for index in range(4)):
            row, column = place("c", "b8", 16, lane, index)
            rows[8 * matrix + column][row] = words[lane] >> 8 * index
    return [fields(join(row, 8), 64, 2) for row in rows]


BLACKWELL = (100, 103, 110, *RTX)
for shape, count, t in combinations("m16n16 m8n16", "1 2 4", "b8 b8x16.b6x16_p32 b8x16.b4x16_p64"):
    square, count, bits = shape == "m16n16", int(count), int(t.split(".")[-1][1])
    if (count < 4) if square else (bits < 8):
        name = dotted(f"ldmatrix.sync.aligned.{shape}.x{count}", "trans" * square, "shared", t)
        code = "st.shared.v2.b64 [%s], {%a0, %a1}; bar.sync 0; "
        code += f"{name} {listed('d', count << square)}, [%s]"
        model = partial(load_bytes, count, bits, square)
        case(code, "b32 " * (count << square), "b64 b64", model, BLACKWELL, True)
for count in (1, 2, 4):
    code = "st.shared.v2.b64 [%s], {0, 0}; bar.sync 0; "
    code += f"stmatrix.sync.aligned.m16n8.x{count}.trans.shared.b8 [%s], {listed('a', count)}; "
    code += "bar.sync 0; ld.shared.v2.b64 {%d0, %d1}, [%s]"
    case(code, "b64 b64", "b32 " * count, store_bytes, BLACKWELL, True)
