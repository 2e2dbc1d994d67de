"""Runs clang-tidy on the project's C++ and CUDA sources, or on the files named.

Those that include FlashInfer's headers are left out, since clang cannot read them. So are the bindings of
the tests' extension, whose headers come with packages that only `./dev test-peers` installs.
"""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from build_units import ROOT, compile_commands, unity_units

CLANG_TIDY = Path(sys.executable).with_name("clang-tidy")


def clang_flags(command: str, source: Path) -> list[str]:
    """The flags under which clang reads `source` as the build's compiler did. It does not know nvcc's own."""
    words = shlex.split(command)
    flags = [word for word in words if word.startswith(("-I", "-D", "-std=", "-march=", "-isystem="))]
    flags = [flag.replace("-isystem=", "-isystem") for flag in flags]
    flags += [f"-isystem{folder}" for flag, folder in pairwise(words) if flag == "-isystem"]
    if source.name == "kernels.cu":
        # Unlike a plugin, the worker compiles its own kernels as C++20.
        flags.append("-std=c++20")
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


def all_units(commands: dict[Path, str]) -> list[Path]:
    """The build's units of several files, and every source that is in none."""
    units = unity_units(commands)
    united = {source for sources in units.values() for source in sources}
    listing = ["git", "ls-files", "*.cpp", "*.cu", ":!*flashinfer*", ":!tests/peers/targets/bind_*"]
    tracked = [ROOT / name for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()]
    return [*units, *(source for source in tracked if source not in united)]


def main() -> int:
    commands = compile_commands()
    sources = [Path(name).resolve() for name in sys.argv[1:]] or all_units(commands)
    # What this build leaves out, such as the templates, takes the flags of a file of its language.
    stand_ins = {".cpp": ROOT / "harness/worker/main.cpp", ".cu": ROOT / "kernels/kv/write/write.cu"}
    for source in sources:
        if source not in commands:
            commands[source] = commands[stand_ins[source.suffix]]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda source: passes(source, commands[source]), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
