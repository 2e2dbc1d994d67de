"""The guide and the README work as they are written."""

from pathlib import Path

import pytest
from runs import ROOT
from tutorial import Block, Reader, WrongPage, blocks_of

GUIDE = (ROOT / "docs/guide.md").read_text()
# These parts of the guide need no torch and take a second, so each mistake below gets its own run of them.
OPENING = GUIDE[: GUIDE.index("## Attach your kernel")]


def test_the_guide_works_as_written(tmp_path: Path) -> None:
    Reader(tmp_path).follow(blocks_of(GUIDE))


def test_the_readme_works_as_written(tmp_path: Path) -> None:
    install, *rest = blocks_of((ROOT / "README.md").read_text())
    # A test cannot run the commands that build the project and run its tests.
    assert [line.split("#")[0].strip() for line in install.text.splitlines()] == ["./dev run", "./dev test"]
    Reader(tmp_path).follow([Block("sh", 'export PATH="$PWD/build/bin:$PATH"'), *rest])


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("--op sampler.sample", "--ops sampler.sample", "the exit code was 2"),
        ("$ echo $?\n1", "$ echo $?\n0", "the exit code was 1, not"),
        ("$ echo $?\n1\n", "", "the page does not show it"),
        ("FINDING d59fe4902ada", "FINDING 000000000000", "lacks the line 'FINDING 0"),
        ('"values": [0, 0]', '"values": [0, 1]', "lacks the line"),
        (
            '  "format": 1,\n  "op": "sampler.sample",',
            '  "op": "sampler.sample",\n  "format": 1,',
            "lacks the line",
        ),
    ],
)
def test_a_mistake_in_the_guide_is_caught(right: str, wrong: str, complaint: str, tmp_path: Path) -> None:
    assert OPENING.count(right) == 1
    with pytest.raises(WrongPage, match=complaint):
        Reader(tmp_path).follow(blocks_of(OPENING.replace(right, wrong)))


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```json\n{}\n```\n", "the language 'json'"),
        ("```\nls\n```\n", "the language ''"),
        ("- A step:\n  ```sh\n  ls\n  ```\n", "not fenced"),
        ("Run this:\n\n    ls\n", "not fenced"),
        ("```sh\necho 'unclosed\n```\n", "the exit code was 2"),
        ("```console\nsome output\n```\n", "no command gives this output"),
        ("```python\nprint(1)\n```\n", "names no file"),
        ("```python\n# a.py\nprint(1)\n```\n", "no command uses"),
        ("```python\n# a.py\nprint(1)\n```\n```diff\n # a.py\n-print(2)\n+print(3)\n```\n", "exactly once"),
    ],
)
def test_a_block_that_cannot_be_run_is_an_error(page: str, complaint: str, tmp_path: Path) -> None:
    with pytest.raises(WrongPage, match=complaint):
        Reader(tmp_path).follow(blocks_of(page))
