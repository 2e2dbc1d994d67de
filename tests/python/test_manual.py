"""The manual's links lead somewhere, and the guide stays short."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^ *```.*?^ *```$", re.DOTALL | re.MULTILINE)
INLINE_CODE = re.compile(r"`[^`\n]*`")
LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)", re.MULTILINE)
# A path that continues another, as in a URL, is not one of ours.
PAGE_PATH = re.compile(r"(?<![\w/.-])docs/[\w/.-]+\.md(?:#[\w-]+)?")


def project_files() -> list[Path]:
    if not (ROOT / ".git").exists():
        pytest.skip("only git can tell the project's files from what was built or installed beside them")
    listed = subprocess.check_output(
        ["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True
    )
    return [path for name in listed.split("\0") if (path := ROOT / name).is_file()]


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives a page's headings. It numbers those that repeat."""
    headings = re.findall(r"^#+ +(.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    titles = (re.sub(r"\]\([^)]*\)", "", heading).strip().lower() for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def resolves(link: str, folder: Path, page: Path) -> bool:
    name, _, anchor = unquote(link).partition("#")
    target = folder / name if name else page
    if anchor and target.suffix == ".md":
        return target.is_file() and anchor in anchors(target)
    return target.exists()


def broken_links(page: Path) -> list[str]:
    prose = INLINE_CODE.sub("", FENCED.sub("", page.read_text()))
    links = (inline or defined for inline, defined in LINK.findall(prose))
    return [link for link in links if not re.match(r"\w+:", link) and not resolves(link, page.parent, page)]


def missing_pages(file: Path, root: Path) -> list[str]:
    named = PAGE_PATH.findall(file.read_text(errors="replace"))
    return [path for path in named if not resolves(path, root, file)]


def test_every_relative_link_resolves() -> None:
    pages = [path for path in project_files() if path.suffix == ".md"]
    assert ROOT / "README.md" in pages
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_every_page_that_a_file_names_exists() -> None:
    files = project_files()
    missing = [f"{file.relative_to(ROOT)}: {path}" for file in files for path in missing_pages(file, ROOT)]
    assert not missing, "\n".join(missing)


def test_the_readme_leads_to_every_page() -> None:
    readme = (ROOT / "README.md").read_text()
    pages = [page.relative_to(ROOT) for page in ROOT.glob("docs/**/*.md")]
    assert [
        str(page) for page in pages if f"({page})" not in readme and f"({page.parent})" not in readme
    ] == []


def test_the_guide_has_at_most_5000_words() -> None:
    assert len((ROOT / "docs/guide.md").read_text().split()) <= 5000


def test_only_what_is_broken_is_reported(tmp_path: Path) -> None:
    folder = tmp_path / "docs"
    folder.mkdir()
    (folder / "other.md").write_text(
        "# An op in C++\n## `--out`, again\n## Twice\n## Twice\n```sh\n# code\n```\n"
    )
    right = [
        "other.md#an-op-in-c",
        "other.md#--out-again",
        "other.md#twice-1",
        "#here",
        "../docs",
        "https://a.b",
    ]
    wrong = ["gone.md", "gone.md#here", "other.md#here", "other.md#code", "other.md#twice-2", "#twice"]
    page = folder / "page.md"
    page.write_text("# Here\n`a[0](x)`\n" + "".join(f"[a `b`\nc]({link})\n" for link in right + wrong))
    assert broken_links(page) == wrong

    named = [f"{folder.name}/{name}" for name in ("other.md#twice", "gone.md", "other.md#here")]
    source = tmp_path / "source.cpp"
    source.write_text("".join(f"// See {path}.\n" for path in named))
    assert missing_pages(source, tmp_path) == named[1:]
