"""Follows a Markdown page as a reader would, in one shell, and fails where the page is wrong.

| Block                   | Is                                                                          |
|-------------------------|-----------------------------------------------------------------------------|
| `sh`                    | Commands, one on each line                                                  |
| `console`               | Commands after `$ `, each followed by lines that its output must have       |
| `python`, `cpp`, `toml` | A file. Its first line is a comment with `NAME`, or with `NAME, continued`  |
| `diff`                  | An edit of the file that its first line names in the same way               |

Any other block is an error, and so is a file or an edit that no later command uses. A command must exit 0
unless the next one is `echo $?`. In the output, `...` stands for any text, and times, percentages and numbers
of cases may differ.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from runs import WARPSIFT

SHOW_STATUS = "echo $?"
END_OF_OUTPUT = "end-of-output"
# A command reads this file without naming it.
SETTINGS = "warpsift.toml"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
VARYING = re.compile(r"\d[\d,.]* (case|s|%)s?(?!\w)")


class WrongPage(AssertionError):
    """The page cannot be followed, or says something that did not happen."""


@dataclass
class Block:
    language: str
    text: str


@dataclass
class Command:
    line: str
    shown: list[str]


def blocks_of(page: str) -> list[Block]:
    if stray := re.search(
        r"^[ >]*(```|~~~).*|(?<=\n\n)( {4}|\t).*|<pre.*", FENCED.sub("", page), re.MULTILINE
    ):
        raise WrongPage(f"cannot run a block that is not fenced by ``` at the margin: {stray[0]}")
    return [Block(*found) for found in FENCED.findall(page)]


def commands_of(block: Block) -> list[Command]:
    lines = block.text.replace("\\\n", "").splitlines()
    if block.language == "sh":
        return [Command(line, []) for line in lines if line]
    commands: list[Command] = []
    for line in lines:
        if line.startswith("$ "):
            commands.append(Command(line.removeprefix("$ "), []))
        elif not commands:
            raise WrongPage(f"no command gives this output: {line}")
        elif line not in ("", "..."):
            commands[-1].shown.append(line)
    return commands


def missing_line(shown: list[str], output: str) -> str | None:
    """The first of the shown lines that the output lacks, or has out of order."""
    remaining = (VARYING.sub(r"N \1", line.rstrip()) for line in output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, VARYING.sub(r"N \1", line).split("...")))
        if not any(re.fullmatch(pattern, candidate) for candidate in remaining):
            return line
    return None


class Reader:
    """A shell on a machine without a GPU. It starts in a folder that has `build/`, as a checkout does."""

    def __init__(self, folder: Path) -> None:
        (folder / "build").symlink_to(Path(WARPSIFT).parents[1])
        identity = {"NAME": "Reader", "EMAIL": "reader@example.com"}
        environment = {
            **os.environ,
            **{
                f"GIT_{role}_{key}": value
                for role in ("AUTHOR", "COMMITTER")
                for key, value in identity.items()
            },
            "GIT_CONFIG_GLOBAL": os.devnull,
            "CUDA_VISIBLE_DEVICES": "",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(folder),
        }
        self._shell = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            bufsize=1,
        )
        self._unused_files: set[str] = set()
        self._settings = ""

    def run(self, line: str) -> tuple[int, str]:
        """Returns a command's exit code and output. The next command sees that code as `$?`."""
        assert self._shell.stdin and self._shell.stdout
        # With `eval`, a command that lacks a closing quote fails instead of waiting for more input.
        self._shell.stdin.write(
            f"eval {shlex.quote(line)} </dev/null; status=$?; "
            f"printf '\\n{END_OF_OUTPUT} %d\\n' $status; (exit $status)\n"
        )
        output = ""
        for printed in self._shell.stdout:
            if printed.startswith(END_OF_OUTPUT):
                return int(printed.split()[1]), output
            output += printed
        raise WrongPage(f"`{line}` ended the shell:\n{output}")

    def follow(self, blocks: list[Block]) -> None:
        with self._shell:
            for block in blocks:
                if block.language in ("sh", "console"):
                    self._run_commands(commands_of(block))
                elif block.language in ("python", "cpp", "toml", "diff"):
                    self._change_file(block)
                else:
                    raise WrongPage(f"cannot run a block of the language {block.language!r}:\n{block.text}")
        if self._unused_files:
            raise WrongPage(f"no command uses the last version of {sorted(self._unused_files)}")

    def _run_commands(self, commands: list[Command]) -> None:
        for command, following in zip(commands, [*commands[1:], None], strict=True):
            status, output = self.run(command.line)
            transcript = f"$ {command.line}\n{output}"
            if following is not None and following.line == SHOW_STATUS:
                if following.shown != [str(status)]:
                    raise WrongPage(f"the exit code was {status}, not {following.shown}:\n{transcript}")
            elif status != 0:
                raise WrongPage(f"the exit code was {status}, and the page does not show it:\n{transcript}")
            if (line := missing_line(command.shown, output)) is not None:
                raise WrongPage(f"the output lacks the line {line!r}:\n{transcript}")
            used = command.line
            if command.line.startswith("warpsift ") and "--target" not in command.line:
                used += f" {SETTINGS} {self._settings}"
            self._unused_files = {name for name in self._unused_files if name not in used}

    def _change_file(self, block: Block) -> None:
        first, _, rest = block.text.partition("\n")
        heading = re.fullmatch(r" ?(?:#|//) (\w+\.\w+)(, continued)?", first)
        if heading is None:
            raise WrongPage(f"cannot run a block whose first line names no file:\n{block.text}")
        name, continued = heading.groups()
        path = Path(self.run("pwd")[1].strip()) / name
        if block.language == "diff":
            path.write_text(patched(path.read_text(), rest))
        else:
            path.write_text(f"{path.read_text()}\n\n{rest}" if continued else block.text)
        self._unused_files.add(name)
        if name == SETTINGS:
            self._settings = path.read_text()


def patched(text: str, diff: str) -> str:
    lines = diff.splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    if text.count(before) != 1:
        raise WrongPage(f"the file does not have these lines exactly once:\n{before}")
    return text.replace(before, after)
