"""PTX that a program keeps as a string."""

import pytest

from cubinkit import fatbin
from cubinkit.fatbin.mapping import WINDOW

from support.toolkit import as_json, succeed

PTX = b""".version 7.0
.target sm_75, debug
.address_size 64
.global .b8 text[2] = {125, 0};
// A brace in a comment: }
.visible .entry put_one(.param .u64 p) {
  .reg .b64 %a; .pragma "}";
  { ld.param.u64 %a, [p]; }
  st.u32 [%a], 1;
  ret;
}
"""


def images(data):
    return [(each.offset, each.data()) for module in fatbin.scan(data) for each in module.images]


@pytest.mark.parametrize(
    "after", [b"", b"\0more", b"called `unwrap()` on {}; .entry x() {}", b"\xff"]
)
@pytest.mark.parametrize("text", [PTX, PTX.replace(b"\n", b"\r\n")])
def test_it_is_found_with_or_without_an_end_mark(text, after):
    assert images(b"\x01junk" + text + after) == [(5, text)]


def test_neighbours_are_modules_of_their_own():
    assert images(b"x" + PTX + PTX) == [(1, PTX), (1 + len(PTX), PTX)]


@pytest.mark.parametrize(
    "text", [PTX[:-4], PTX[:50], b".version %d.%d\n.target sm_%d\n" + PTX[35:]]
)
def test_a_part_of_a_module_is_none(text):
    assert images(b"x" + text + b"\0}") == []


def test_kernels_in_comments_and_strings_are_none():
    noise = (
        b'// .entry a() { .entry b() {\n.pragma ".entry c() {"; .entry d( // {\n.param .u8 x) { }'
    )
    (module,) = fatbin.scan(PTX + noise)
    assert fatbin.kernel_names(module.images[0]) == ["put_one", "d"]


def test_many_unfinished_modules_take_linear_time():
    assert images(b"x" + PTX[:-4] * 20000) == []


def test_it_is_found_across_the_windows_of_a_search(tmp_path):
    (path := tmp_path / "large").write_bytes(bytes(WINDOW - 3) + PTX + bytes(WINDOW) + PTX)
    assert [each.offset for each in fatbin.read(path)] == [WINDOW - 3, 2 * WINDOW - 3 + len(PTX)]


def test_a_program_with_a_string_is_not_called_cpu_only(tmp_path):
    source = f'const char* module = R"({PTX.decode()})"; int main() {{ return *module; }}'
    succeed("c++", "-x", "c++", "-", "-o", tmp_path / "program", input=source)
    (kernel,) = as_json("kernels", tmp_path / "program")["kernels"]
    assert (kernel["name"], kernel["kind"], kernel["arch"]) == ("put_one", "ptx", "sm_75")
    assert as_json("check", tmp_path / "program", "--arch", "V100", status=1)["cause"] == "gpu"
    assert as_json("coverage", tmp_path / "program")["totals"]["ptx"] == 1


def test_code_that_writes_a_fatbin_s_signature_hides_nothing(sample):
    signature = bytes.fromhex("50ed55ba01001000")
    data = b"code" + signature + bytes.fromhex("41c78424c0020000") + bytes(99) + sample.read_bytes()
    (module,) = fatbin.scan(data + bytes.fromhex("02000101400000") + bytes(99))
    assert not module.problems and module.images[0].data() == sample.read_bytes()
