"""Adapters attach the kernels of a library. The target LIBRARY[:ENTRY][@CHECKOUT] loads the module
warpsift.adapters.LIBRARY.

An adapter defines `LIBRARY` and `attach`, and imports its library only inside `attach`:

    LIBRARY = Library(package="vllm", distribution="vllm", tested=("0.11.0",))

    def attach(library: Installation) -> Iterable[Entry]:
        from vllm.v1.sample.ops import topk_topp_sampler
        yield Entry("sampler.filter", ..., name="top_k_top_p")

`attach` may also yield functions that `warpsift.target` decorated, or return a `Plugin` instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from warpsift._errors import BadTarget

__all__ = ["Installation", "Library", "Plugin"]


@dataclass(frozen=True)
class Library:
    """How to find a library."""

    package: str
    """The name to import, such as "megatron.core"."""
    distribution: str
    """The name to install with pip, such as "megatron-core"."""
    tested: Sequence[str] = ()
    """The releases that the adapter was tested on. Any other release runs too, with a note in the report."""
    source_folders: Sequence[str] = (".",)
    """The folders of a checkout that may hold the package."""
    cache_variables: Sequence[str] = ()
    """The environment variables that set the folders of its JIT caches, besides Triton's and torch's."""


@dataclass
class Installation:
    """The copy of a library that a run tests. Importing the package now gives this copy."""

    path: Path
    """The package's folder."""
    version: str | None
    """None for a checkout, unless `attach` sets it or the imported package has a `__version__`."""
    checkout: Path | None
    cache: Path
    """A cache folder for this copy, which outlives the run. Workers share it, and it may not exist yet."""
    entry: str | None
    """The ENTRY that the user typed, which may be a list separated by commas."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the report; `attach` may add some."""
    cuda_sources: Callable[[], Mapping[str, Sequence[Path]]] = dict
    """`attach` may set this function, which maps a prefix of entry point names to their CUDA sources. A gate
    runs those entry points first if one of the files has changed."""

    def wants(self, prefix: str) -> bool:
        """Whether ENTRY may select a name that starts with `prefix`. If not, an adapter can skip imports."""
        return any(
            part.startswith(prefix) or prefix.startswith(part) for part in (self.entry or "").split(",")
        )

    def select(self, names: Iterable[str]) -> list[str]:
        """Returns the names that ENTRY selects.

        An exact match wins. Otherwise it selects the names that start with ENTRY and a '.', and failing
        those, all that start with ENTRY.
        """
        names = list(names)
        if self.entry is None:
            return names
        chosen = {name for part in self.entry.split(",") for name in _selected(part, names)}
        return [name for name in names if name in chosen]


def _selected(entry: str, names: list[str]) -> list[str]:
    chosen = (
        [name for name in names if name == entry]
        or [name for name in names if name.startswith(f"{entry}.")]
        or [name for name in names if name.startswith(entry)]
    )
    if not chosen:
        known = f"; there are {', '.join(names)}" if names else ""
        raise BadTarget(f"no entry point's name starts with {entry}{known}")
    return chosen


@dataclass(frozen=True)
class Plugin:
    """A compiled plugin that holds the selected entry points. Without a GPU it runs on the emulator."""

    path: Path
    entries: Sequence[Mapping[str, Any]] | None = None
    """Replaces the "entries" of the plugin's description, so that a contract can change without a rebuild."""
