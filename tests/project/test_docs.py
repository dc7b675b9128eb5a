"""The docs' links lead somewhere, and the tutorial's refusal is the real one."""

import re

import pytest

from support.toolkit import REPOSITORY, SASS_ONLY, cubin_run, nvcc

PAGES = sorted([*REPOSITORY.glob("*.md"), *(REPOSITORY / "docs").rglob("*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*\.md)?(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_the_tutorial_s_refusal(tmp_path):
    text = (REPOSITORY / "docs/tutorial.md").read_text()
    source = re.search(r"```cuda\n(.*?)```", text, re.DOTALL)[1]
    done = cubin_run(nvcc(source, tmp_path / "event", *SASS_ONLY))
    assert done.returncode == 1 and done.stderr.splitlines()[0] in text
