"""Compiles alone each C++ file that the build compiles together with others, or only the files named.

In a unity build a file sees the headers of the files before it, which hides a missing include. No code is
generated, so this is quicker than a build with the preset `debug`.
"""

import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_units import compile_commands, unity_units


def compiles(source: Path, command: str) -> bool:
    words = shlex.split(command)
    # With optimisation on, the compiler would read the bodies of more library functions.
    flags = [word for word in words[: words.index("-o")] if not word.startswith("-O")]
    return subprocess.run([*flags, "-fsyntax-only", "-w", source], check=False).returncode == 0


def main() -> int:
    commands = compile_commands()
    named = {Path(name).resolve() for name in sys.argv[1:]}
    jobs = {
        source: commands[unit]
        for unit, sources in unity_units(commands).items()
        # The first file of a unit sees no other's headers.
        for source in sources[1:]
        if not named or source in named
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(compiles, jobs, jobs.values()))
    print(f"{sum(results)} of {len(results)} files compile alone")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
