"""The decoder and printer against nvdisasm, and the tables against themselves."""

import itertools
import random
import re

import pytest
from toolkit import CUDA, CURAND, run

from cubinkit import fatbin
from cubinkit.sass.decoder import decode, split_words
from cubinkit.sass.encoding import OPCODE, SCHEDULING
from cubinkit.sass.lift.machine import LIFTERS
from cubinkit.sass.operands import DecodeError
from cubinkit.sass.printer import format_instruction
from cubinkit.sass.tables import forms

SM_80 = fatbin.Arch(80)
# nvdisasm rejects some combinations of scheduling bits, but takes these with any instruction.
PLAIN_SCHEDULING = 0x000FE2 << 104


def assert_printed_as_nvdisasm_does(words, folder):
    (path := folder / "words.bin").write_bytes(
        b"".join(word.to_bytes(16, "little") for word in words)
    )
    done = run(CUDA / "bin/nvdisasm", "-b", "SM80", "-raw", path)
    assert done.returncode == 0, done.stderr[:2000]
    theirs = {
        int(at, 16): text for at, text in re.findall(r"/\*(\w{4,})\*/\s+(.*?)\s*;", done.stdout)
    }
    ours = {
        16 * i: format_instruction(decode(word, SM_80), 16 * i).rstrip()
        for i, word in enumerate(words)
    }
    assert [(text, theirs.get(at)) for at, text in ours.items() if text != theirs.get(at)][
        :10
    ] == []


def decodes(word):
    try:
        return decode(word, SM_80)
    except DecodeError:
        return None


@pytest.fixture(scope="module")
def curand_words():
    images = (
        i
        for module in fatbin.read(CURAND)
        for i in module.images
        if (i.kind, i.arch) == ("cubin", SM_80)
    )
    return sorted(
        {w for image in images for k in image.cubin().kernels.values() for w in split_words(k.code)}
    )


def test_every_word_of_curand(curand_words, tmp_path):
    assert len({decode(word, SM_80).mnemonic for word in curand_words}) == 62
    assert_printed_as_nvdisasm_does(curand_words, tmp_path)


def test_one_bit_mutants_are_right_or_unknown(curand_words, tmp_path):
    chance, by_opcode = (
        random.Random(1),
        itertools.groupby(sorted(curand_words, key=OPCODE), OPCODE),
    )
    seeds = [word for _, words in by_opcode for word in chance.choices(list(words), k=3)]
    mutants = [
        word & ~SCHEDULING.mask ^ 1 << bit | PLAIN_SCHEDULING
        for word in seeds
        for bit in range(105)
    ]
    known = [word for word in mutants if decodes(word)]
    assert 0 < len(known) < len(mutants)
    assert_printed_as_nvdisasm_does(known, tmp_path)


def test_random_words_of_every_form(tmp_path):
    chance, words = random.Random(2), []
    for form in forms(80):
        free = ~form.fixed_mask & ~SCHEDULING.mask
        tries = (
            form.fixed | chance.getrandbits(128) & free | PLAIN_SCHEDULING for _ in range(1000)
        )
        found = list(itertools.islice(filter(decodes, tries), 20))
        assert found, form.mnemonic
        words += found
    assert_printed_as_nvdisasm_does(words, tmp_path)


def test_no_two_forms_overlap():
    for first, second in itertools.combinations(forms(80), 2):
        assert (first.fixed ^ second.fixed) & first.fixed_mask & second.fixed_mask, first.mnemonic


def test_every_mnemonic_has_a_lifter():
    transfers = {"BRA", "BRX", "RET", "EXIT", "BPT"}
    assert {form.mnemonic for form in forms(80)} == LIFTERS.keys() | transfers


@pytest.mark.parametrize(
    ("word", "reason"),
    [(0x7FFF, "unknown opcode 0xfff"), (0x7918 | 1 << 100, r"unknown form of NOP \(bits 100\)")],
)
def test_an_unknown_word_says_why(word, reason):
    with pytest.raises(DecodeError, match=reason):
        decode(word, SM_80)
