"""The decoder and printer against nvdisasm, and the tables against themselves."""

import itertools
import random
import re

import pytest

from cubinkit import fatbin, sass
from cubinkit.fatbin import Arch
from cubinkit.sass.decoder import split_words
from cubinkit.sass.encoding import OPCODE, SCHEDULING
from cubinkit.sass.lift.machine import LIFTERS
from cubinkit.sass.tables import ARCHITECTURES, GENERATIONS, forms

from support.toolkit import CURAND, FIXTURES, nvcc, nvidia
from sweeps.against_nvdisasm import PLAIN_SCHEDULING, differences, distinct_words
from sweeps.fuzz_code import random_word


def mnemonic(word, sm):
    try:
        return sass.decode(word, Arch(sm)).mnemonic
    except sass.DecodeError:
        return None


def as_code(words):
    return b"".join(word.to_bytes(16, "little") for word in words)


@pytest.mark.parametrize("sm", GENERATIONS)
def test_random_words_of_every_form(sm):
    chance, words = random.Random(sm), []
    for form in forms(sm):
        tries = (random_word(form, chance) for _ in range(1000))
        found = list(itertools.islice((word for word in tries if mnemonic(word, sm)), 12))
        assert found, form.mnemonic
        words += found
    assert list(differences(words, sm))[:5] == []


@pytest.mark.parametrize("sm", [75, 80, 86, 89, 90, 100, 120])
def test_real_words_and_their_one_bit_mutants(sm):
    chance, words = random.Random(sm), split_words(distinct_words(CURAND, sms=[sm])[sm].tobytes())
    assert list(differences(chance.sample(words, 10_000), sm))[:5] == []

    groups = itertools.groupby(sorted(words, key=OPCODE), OPCODE)
    seeds = [chance.choice([*group]) & ~SCHEDULING.mask | PLAIN_SCHEDULING for _, group in groups]
    mutants = [word ^ 1 << bit for word in seeds for bit in (*range(105), 126, 127)]
    names = [mnemonic(word, sm) for word in mutants]
    known = list(itertools.compress(mutants, names))
    assert 0 < len(known) < len(mutants)
    assert list(differences(known, sm))[:5] == []

    found = sass.identify(as_code(mutants), Arch(sm))
    assert [found.mnemonics[index] for index in found.indices] == names
    assert found.counts()[None] == names.count(None)


def test_every_lifter_has_a_form():
    assert LIFTERS.keys() <= {form.mnemonic for sm in GENERATIONS for form in forms(sm)}


def registers(roles):
    found = []
    for operand in roles.values():
        inner = [getattr(operand, name, None) for name in ("base", "register")]
        found += (each for each in (operand, *inner) if isinstance(each, sass.Register))
    real = (each for each in found if each.file == "R" and not each.is_zero)
    return {each.number + index for each in real for index in range(each.width)}


@pytest.mark.parametrize("sm", [80, 120])
@pytest.mark.parametrize("name", ["conversions", "atomics", "matrices", "bits"])
def test_roles_and_widths_are_those_of_nvdisasm_s_life_ranges(name, sm, tmp_path):
    source, flags = (
        FIXTURES / f"programs/{name}.cu",
        ("-cubin", f"-arch=sm_{sm}", "--extended-lambda"),
    )
    path = nvcc(source, tmp_path / "k.cubin", *flags)
    kernels, checked = fatbin.Cubin(path.read_bytes()).kernels, 0
    for section in nvidia("nvdisasm", "-c", "-plr", "-lrm", "narrow", path).split("\t.section\t")[
        1:
    ]:
        decoded = dict(sass.instructions(kernels[re.match(r"\.text\.([^,]+)", section)[1]]))
        first = re.search(r"// \|(\s*#\s*)0", section).end(1) - re.search(
            r"// \|(\s*#)", section
        ).start(1)
        for address, marks in re.findall(r"/\*(\w{4,})\*/.*?// \|(.*?)\|", section):
            instruction = decoded[int(address, 16)]
            marks = marks[first:]
            if instruction.mnemonic not in ("CALL", "RET"):
                written, read = ({i for i, c in enumerate(marks) if c in m} for m in ("^x", "vx"))
                assert registers(instruction.results) == written, instruction
                assert registers(instruction.sources) == read, instruction
                checked += 1
    assert checked > 100


def test_a_decoded_instruction():
    # nvdisasm: @!P1 IMAD.WIDE.U32 R2, R9.reuse, 0x4, R2
    instruction = sass.decode(0x041FCA00078E0002_0000000409029825 | 1 << 109, Arch(90, "a"))
    assert (instruction.mnemonic, instruction.guard) == ("IMAD", sass.Predicate("P", 1, True))
    assert instruction.modifiers == {"wide": "WIDE", "type": "U32"}
    assert instruction.results["d"] == sass.Register("R", 2, width=2)
    assert instruction.sources == {
        "a": sass.Register("R", 9, reuse=True),
        "b": sass.Immediate(4, "signed"),
        "c": sass.Register("R", 2, width=2),
    }
    assert instruction.scheduling == sass.Scheduling(5, False, None, None, (0,))


@pytest.mark.parametrize("sm", ARCHITECTURES)
def test_an_unknown_word_says_why(sm):
    for word, reason in [
        (0x7FFF, "unknown opcode 0xfff"),
        (0x7918 | 1 << 100, r"unknown form of NOP \(bits 100\)"),
    ]:
        with pytest.raises(sass.DecodeError, match=reason):
            sass.decode(word, Arch(sm))
        assert sass.format_word(word, Arch(sm)) == f".word {word:#034x}"


def test_bad_input():
    with pytest.raises(sass.DecodeError, match="sm_61 uses the 64-bit encoding"):
        sass.identify(b"", Arch(61))
    with pytest.raises(sass.DecodeError, match="sm_990 is not an architecture"):
        sass.decode(0x7918, Arch(990))
    with pytest.raises(fatbin.FormatError, match="whole number"):
        sass.identify(bytes(17), Arch(80))
    with pytest.raises(ValueError, match="128-bit"):
        sass.decode(-1, Arch(80))
    assert sass.identify(b"", Arch(80)).counts() == {}
