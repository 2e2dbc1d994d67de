"""The manual's generated tables say what the program prints."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from team import ROOT, WARPSIFT


def doc_tables(*flags):
    command = [sys.executable, ROOT / "tools/doc_tables.py", "--warpsift", WARPSIFT, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def warpsift(*words):
    return subprocess.run([WARPSIFT, *words], capture_output=True, text=True)


@pytest.fixture
def docs(tmp_path):
    """A copy of the manual with current tables."""
    copy = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    doc_tables("--docs", copy)
    return copy


def test_the_pages_are_current_and_every_op_has_its_tables():
    ran = doc_tables("--check")
    assert ran.returncode == 0, ran.stderr


def test_every_command_has_all_its_flags_on_the_page(docs):
    sections = dict(
        re.findall(r"(?ms)^## (\w+)\n(.*?)(?=^## |\Z)", (docs / "reference/flags.md").read_text())
    )
    listed = warpsift("--help").stdout.partition("Subcommands:\n")[2].partition("\n\n")[0]
    commands = re.findall(r"(?m)^  (\w+)", listed)
    assert "check" in commands
    for command in commands:
        for flag in re.findall(r"(?m)^  (--[\w-]+)", warpsift(command, "--help").stdout):
            assert re.search(f"`{flag}[ `]", sections[command]), (command, flag)


@pytest.mark.parametrize(
    ("page", "row"), [("ops/sampler.md", "| `top_k_ties` |"), ("reference/flags.md", "| `--cases INT` |")]
)
def test_a_stale_page_fails_until_it_is_refreshed(docs, page, row):
    current = (docs / page).read_text()
    stale = current.replace(row, "| `outdated` |")
    (docs / page).write_text(stale)

    ran = doc_tables("--docs", docs, "--check")
    assert ran.returncode == 1
    assert f"{page} is out of date. Run `python3 tools/doc_tables.py`" in ran.stderr
    assert (docs / page).read_text() == stale

    doc_tables("--docs", docs)
    assert (docs / page).read_text() == current


def test_an_op_without_its_table_fails(docs):
    page = docs / "ops/kv.md"
    page.write_text(page.read_text().replace("<!-- generated: rules kv.write -->\n", ""))
    ran = doc_tables("--docs", docs, "--check")
    assert ran.returncode == 1
    assert "No page has <!-- generated: rules kv.write -->" in ran.stderr


def test_list_prints_the_selected_ops_as_json():
    (op,) = json.loads(warpsift("list", "--json", "--op", "sampler.filter").stdout)
    assert op["default_contract"]["top_k_ties"] == "unspecified"
    assert "keep_all" in next(rule for rule in op["rules"] if rule["name"] == "top_k_ties")["values"]
    assert warpsift("list", "--json", "--target", "builtin").returncode == 2
