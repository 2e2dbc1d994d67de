"""The table in docs/defects.md agrees with the scripts in corpus/findings, and with the stated counts."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/defects.md").read_text()
SCRIPTS = sorted(ROOT.glob("corpus/findings/*/*.py"))


def test_the_table_has_one_row_for_each_script():
    links = re.findall(r"^\|.*\]\(\.\./(corpus/findings/\S+\.py)\) \|$", PAGE, re.MULTILINE)
    assert sorted(ROOT / link for link in links) == SCRIPTS


def test_the_page_and_the_readme_give_the_number_of_scripts():
    for text in (PAGE, (ROOT / "README.md").read_text()):
        assert re.search(r"(\d+)\s+defects", text)[1] == str(len(SCRIPTS))


def test_each_script_is_a_bug_report_that_needs_no_warpsift():
    for script in SCRIPTS:
        source = script.read_text()
        labels = re.findall(r"^(\w+): ", ast.get_docstring(ast.parse(source)), re.MULTILINE)
        assert labels[:4] == ["Version", "Expected", "Actual", "Cause"], script
        assert "warpsift" not in source, script
