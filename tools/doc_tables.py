"""Rewrites the manual's tables of ops, arguments, contract keys and flags from what warpsift prints.

A page marks the place of a table with these two lines, and everything between them is replaced:

    <!-- generated: KIND [OP...] -->
    <!-- end -->

KIND is `ops`, `arguments`, `contract`, `rules` or `flags`. Several ops share one table if the mark names
them all.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
REGION = re.compile(r"^(<!-- generated: (.+?) -->\n).*?^(<!-- end -->)$", re.DOTALL | re.MULTILINE)
OP_TABLES = ("arguments", "contract", "rules")
ROLES = {"input": [], "output": ["output"], "in_out": ["in place"]}
HELP_COLUMN = 30  # CLI11 begins the description of a flag in this column.
SHARED_FROM = 3  # A flag that this many commands describe alike is listed only once.

Op = dict[str, Any]  # One element of what `warpsift list --json` prints.
Row = tuple[str, ...]


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    flags: list[Row]  # Each has its spelling and its description. Positional arguments are among them.
    examples: list[str]


@dataclass
class Program:
    ops: dict[str, Op]
    commands: list[Command]


def help_sections(text: str) -> dict[str, list[str]]:
    """The indented lines of a help text, under their headings."""
    sections = re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {heading: lines.splitlines() for heading, lines in sections}


def help_rows(lines: Iterable[str]) -> list[Row]:
    """Splits lines of a help text into names and descriptions. A long name has a line to itself."""
    rows: list[list[str]] = []
    for line in lines:
        column = HELP_COLUMN if line[HELP_COLUMN - 1 : HELP_COLUMN] == " " else len(line)
        if name := line[:column].strip():
            rows.append([name])
        rows[-1].append(line[column:].strip())
    return [(name, " ".join(parts).strip()) for name, *parts in rows]


def read_command(name: str, text: str) -> Command:
    summary, usage = text.splitlines()[:2]
    sections = help_sections(text)
    examples = [line.strip() for line in sections.pop("Examples")]
    rows = help_rows(line for lines in sections.values() for line in lines)
    flags: list[Row] = [
        (re.sub(r"TEXT:| TEXT(?=.* REQUIRED)| REQUIRED", "", spelling), description)
        for spelling, description in rows
        if spelling != "-h,--help"
    ]
    return Command(name, summary, usage.removeprefix("Usage: "), flags, examples)


def ask(warpsift: Path) -> Program:
    def output(*words: str) -> str:
        return subprocess.run([warpsift, *words], check=True, stdout=subprocess.PIPE, text=True).stdout

    ops = {op["name"]: op for op in json.loads(output("list", "--json", "--no-config"))}
    names = [row[0] for row in help_rows(help_sections(output("--help"))["Subcommands"])]
    return Program(ops, [read_command(name, output(name, "--help")) for name in names])


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(head: Row, rows: Iterable[Row]) -> str:
    def line(cells: Row) -> str:
        return f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |".replace("\n", "<br>")

    return "\n".join([line(head), "|---" * len(head) + "|", *map(line, rows)])


def merged(rows_by_op: dict[str, list[Row]]) -> list[Row]:
    """The distinct rows of several ops. A row that some of them lack says which have it."""
    owners: dict[Row, list[str]] = {}
    for op, rows in rows_by_op.items():
        for row in rows:
            owners.setdefault(row, []).append(op.rpartition(".")[2])
    names = list(dict.fromkeys(row[0] for row in owners))
    return [
        row if len(owners[row]) == len(rows_by_op) else (f"{row[0]} ({', '.join(owners[row])})", *row[1:])
        for row in sorted(owners, key=lambda row: names.index(row[0]))
    ]


def argument_rows(op: Op) -> list[Row]:
    def row(argument: dict[str, Any]) -> Row:
        kind = f"`{argument['type']}`"
        if argument["may_be_scalar"] and "[" in argument["type"]:
            kind += " or scalar"
        notes = (["optional"] if argument["optional"] else []) + ROLES[argument["role"]]
        return code([argument["name"]]), ", ".join([kind, *notes]), argument["meaning"]

    return [row(argument) for argument in op["arguments"]]


def contract_rows(op: Op) -> list[Row]:
    """The keys that all contracts have, as far as their values or defaults depend on the op."""
    default = op["default_contract"]
    indexed = any(argument["type"].startswith("index") for argument in op["arguments"])
    least = [f"`{size}` at least {limit['min']}" for size, limit in default["limits"].items()]
    choices = {
        "arguments": "Optional arguments" if default["arguments"] else "",
        "dtypes": code(op["dtypes"]) if len(op["dtypes"]) > 1 else "",
        "index_dtypes": code(["int32", "int64"]) if indexed else "",
        "layouts": code(op["layouts"]),
    }
    rows: list[Row] = []
    for key, values in choices.items():
        if values:
            chosen = code(default[key])
            rows.append((f"`{key}`", values, "All" if chosen == values else chosen or "None"))
    rows.append(("`limits`", code([*op["sizes"], "elements"]), ", ".join(least) or "None"))
    return rows


def rule_rows(op: Op) -> list[Row]:
    def values(rule: dict[str, Any]) -> str:
        return code(rule["values"]).replace(f"`{rule['default']}`", f"**`{rule['default']}`**")

    return [(code([rule["name"]]), values(rule), rule["meaning"]) for rule in op["rules"]]


def flag_tables(commands: Sequence[Command]) -> str:
    def flag_table(flags: Iterable[Row]) -> str:
        return table(("Flag", "Meaning"), ((f"`{spelling}`", text) for spelling, text in flags))

    uses = Counter(flag for command in commands for flag in command.flags)
    shared = [flag for flag, count in uses.items() if count >= SHARED_FROM and flag[0].startswith("-")]
    parts = ["## Shared flags", flag_table(shared)]
    for command in commands:
        parts += [f"## {command.name}", f"`{command.usage}`", f"{command.summary.rstrip('.')}."]
        if own := [flag for flag in command.flags if flag not in shared]:
            parts.append(flag_table(own))
        if names := [flag[0].split()[0] for flag in command.flags if flag in shared]:
            parts.append(f"It takes the [shared flags](#shared-flags) {code(names)}.")
        parts.append("\n".join(["```sh", *command.examples, "```"]))
    return "\n\n".join(parts)


def marks(page: Path) -> list[list[str]]:
    """The words of each mark on a page: a kind of table, and then its ops."""
    return [match[2].split() for match in REGION.finditer(page.read_text())]


def op_index(program: Program, docs: Path) -> str:
    pages = {op: page.name for page in (docs / "ops").glob("*.md") for _, *ops in marks(page) for op in ops}
    rows = (
        (f"[`{name}`]({pages[name]})" if name in pages else f"`{name}`", f"{op['summary']}.")
        for name, op in program.ops.items()
    )
    return table(("Op", "What it does"), rows)


def generate(program: Program, docs: Path, kind: str, *names: str) -> str:
    if kind == "flags":
        return flag_tables(program.commands)
    if kind == "ops":
        return op_index(program, docs)
    head, rows_of = {
        "arguments": (("Argument", "Type", "Meaning"), argument_rows),
        "contract": (("Key", "Takes", "Default"), contract_rows),
        "rules": (("Rule", "Values (**default**)", "Meaning"), rule_rows),
    }[kind]
    return table(head, merged({name: rows_of(program.ops[name]) for name in names}))


def stale_pages(program: Program, docs: Path) -> dict[Path, str]:
    """The right text of each page whose tables differ from what the program prints."""

    def region(match: re.Match[str]) -> str:
        return f"{match[1]}\n{generate(program, docs, *match[2].split())}\n\n{match[3]}"

    texts = {page: REGION.sub(region, page.read_text()) for page in sorted(docs.rglob("*.md"))}
    return {page: text for page, text in texts.items() if text != page.read_text()}


def missing_tables(program: Program, docs: Path) -> list[str]:
    """The marks that no page has, although the manual needs them."""
    found = [mark for page in docs.rglob("*.md") for mark in marks(page)]
    present = {f"{kind} {op}" for kind, *ops in found for op in ops} | {mark[0] for mark in found}
    wanted = ["ops", "flags", *(f"{kind} {op}" for op in program.ops for kind in OP_TABLES)]
    return [f"<!-- generated: {mark} -->" for mark in wanted if mark not in present]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--warpsift", type=Path, default=ROOT / "build/bin/warpsift", help="the program")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder of the manual")
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a page is stale")
    options = parser.parse_args()
    program = ask(options.warpsift)
    problems = [
        f"No page has {mark}. Add it, with <!-- end --> on the next line."
        for mark in missing_tables(program, options.docs)
    ]
    for page, text in stale_pages(program, options.docs).items():
        if options.check:
            problems.append(f"{page} is out of date. Run `python3 tools/doc_tables.py` to refresh it.")
        else:
            page.write_text(text)
            print(f"Rewrote {page}")
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
