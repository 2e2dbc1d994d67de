"""Runs clang-tidy on the C++ and CUDA sources in the build's compilation database, or on the files named."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")


def clang_flags(command: str, source: Path) -> list[str]:
    """The flags under which clang reads `source` as the build's compiler did. It does not know nvcc's own."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-I", "-D", "-std=", "-march=", "-isystem="))]
    flags = [flag.replace("-isystem=", "-isystem") for flag in flags]
    flags += [f"-isystem{folder}" for flag, folder in pairwise(words) if flag == "-isystem"]
    if source.suffix == ".cu":
        toolkit = Path(shutil.which("nvcc") or "nvcc").resolve().parents[1]
        flags += [
            "-xcuda",
            "--cuda-host-only",
            "--cuda-gpu-arch=sm_90",
            f"--cuda-path={toolkit}",
            "-nocudalib",
        ]
        flags += [f"-isystem{toolkit}/include/cccl"]
    return [*flags, "-w"]


def passes(source: Path, command: str) -> bool:
    arguments = [str(CLANG_TIDY), "--quiet", str(source), "--", *clang_flags(command, source)]
    result = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    sources = [Path(name).resolve() for name in sys.argv[1:]]
    sources = sources or [source for source in commands if not source.is_relative_to(ROOT / "build")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda source: passes(source, commands[source]), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
