"""Has each case run under every configuration of an autotuned Triton kernel, since a GPU may pick any."""

from __future__ import annotations

from typing import Any

from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources

from warpsift._host import choose


def _name(tuner: Any, configuration: Any) -> str:
    settings = {**configuration.kwargs, "num_warps": configuration.num_warps}
    settings["num_stages"] = configuration.num_stages
    return f"{tuner.base_fn.__name__}'s " + ", ".join(f"{key}={value}" for key, value in settings.items())


def _run(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
    from triton.compiler.errors import CompileTimeAssertionFailure

    tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
    candidates = list(tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs)
    while True:
        chosen = tuner.best_config = candidates.pop(choose([_name(tuner, each) for each in candidates]))
        if chosen.pre_hook is not None:
            chosen.pre_hook({**tuner.nargs, **keywords, **chosen.all_kwargs()})
        try:
            return tuner.fn.run(*arguments, **keywords, **chosen.all_kwargs())
        except (OutOfResources, CompileTimeAssertionFailure):
            # The autotuner passes over such a configuration too.
            if not candidates:
                raise


def try_every_configuration() -> None:
    """Call it right after Triton is imported."""
    Autotuner.run = _run
