"""What a conventional unit test would run: fixed shapes, contiguous tensors and normal random values."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from searching import run_command

Recipes = Iterator[tuple[str, dict[str, Any]]]

DTYPES = ["float32", "float16", "bfloat16"]
# A test that only compares results misses these checks' bugs, unless one happens to change a result.
UNSEEN = {"race", "padding", "graph", "history", "repeat", "batch", "distribution"}


def normal(seed: int) -> dict[str, Any]:
    return {"pattern": "bell", "seed": seed}


def probs(seed: int) -> dict[str, Any]:
    return {**normal(seed), "exponent": True, "total": 1}


def sampler(dtype: str) -> Recipes:
    filters: list[dict[str, float]] = [
        {},
        {"temperature": 0.7},
        {"top_k": 1},
        {"top_k": 50},
        {"top_p": 0.9},
        {"min_p": 0.1},
    ]
    for vocab in (1024, 32000):
        batch = {"vocab": vocab, "height": 4, "dtype": dtype}
        for op, settings in product(["sampler.filter", "sampler.sample"], filters):
            yield op, {**batch, "rows": [{**normal(1), **settings}]}
            if "temperature" not in settings:
                yield op, {**batch, "input": "probs", "rows": [{**probs(1), **settings}]}
        yield "sampler.select", {**batch, "top_k": 64, "rows": [normal(1)]}
        drafts = [
            {"token": i, "uniform": 0.3 * i, "target": probs(i), "draft": probs(10 + i)} for i in (1, 2, 3)
        ]
        yield "sampler.verify", {**batch, "requests": [{"drafts": drafts, "bonus": probs(4)}]}


def dispatcher(dtype: str) -> Recipes:
    for experts, top_k in ((8, 2), (64, 8)):
        router = {"tokens": 64, "experts": experts, "top_k": top_k, "dtype": dtype, "logits": normal(1)}
        yield "dispatcher.route", {**router, "renormalize": True}
        grouped = {"scoring": "sigmoid", "groups": 4, "kept_groups": 2, "bias": {**normal(2), "spread": 0.1}}
        yield "dispatcher.route", {**router, **grouped}
        batch = {"tokens": 64, "top_k": top_k, "local_experts": experts, "routing": {"pattern": "uniform"}}
        yield "dispatcher.align", {**batch, "block_size": 64}
        values = {
            "hidden": 512,
            "dtype": dtype,
            "rows": {"pattern": "noise"},
            "weights": {"pattern": "noise"},
        }
        yield "dispatcher.permute", batch | values
        yield "dispatcher.combine", batch | values


def kv(dtype: str) -> Recipes:
    cache = {"blocks": 16, "block_size": 16, "dtype": dtype, "placement": "shuffled", "values": "noise"}
    cache |= {"requests": [{"tokens": 42}, {"cached": 16, "tokens": 8}]}
    for index in ("int32", "int64"):
        yield "kv.write", {**cache, "index_dtype": index, "heads": 8, "head_size": 128}
        yield "kv.write", {**cache, "index_dtype": index, "heads": 1, "head_size": 512, "rope_size": 64}
    requests = [{"prompt": 48}, {"prompt": 48, "fork": 32, "branch": 1}]
    history = [{"run": [{"request": request}]} for request in (0, 1, 0, 1)]
    yield (
        "kv.prefix",
        {"block_size": 16, "dtype": dtype, "text": "noise", "requests": requests, "history": history},
    )


def schemas(dtype: str) -> Recipes:
    """The ops that schemas define. An optional argument is passed only if it is listed."""

    def case(
        op: str,
        sizes: dict[str, int],
        floats: str = "",
        indices: str = "",
        outputs: str = "",
        **others: dict[str, Any],
    ) -> tuple[str, dict[str, Any]]:
        arguments: dict[str, Any] = {name: {"pattern": "normal", "seed": 1} for name in floats.split()}
        arguments |= {name: {"pattern": "random", "seed": 1} for name in indices.split()}
        arguments |= {name: {} for name in outputs.split()}
        return op, {"dtype": dtype, "sizes": sizes, "arguments": arguments | others}

    shuffled = {"pattern": "shuffled", "seed": 1}
    for vocab in (1024, 32000):
        rows = {"rows": 4, "vocab": vocab}
        lists = {**rows, "requests": 4, "most_allowed": 16, "history": 64}
        yield case("sampler.process", lists, "logits", "bit_masks")
        yield case("sampler.process", lists, "logits", allowed_ids=shuffled)
        yield case("sampler.process", lists, "logits repetition frequency presence", "prompt_ids output_ids")
        yield case("sampler.logprobs", {**rows, "top_n": 5}, "logits", "tokens", "log_probs ranks top_ids")

    pages = {"tokens": 16, "requests": 4, "width": 8, "block_size": 16, "blocks": 32}
    addresses = "slots draft_slots page_indptr page_ids last_page_lengths"
    yield case(
        "kv.slots",
        {**pages, "table_rows": 4, "drafts": 2},
        "",
        "query_starts seq_lens block_table",
        addresses,
    )
    cache = {**pages, "moves": 4, "heads": 8, "head_size": 128}
    yield case("kv.copy", cache, "cache", "starts block_table", "gathered")
    yield case("kv.copy", cache, "cache", destination_blocks=shuffled, zeroed_blocks=shuffled)
    heads = {**pages, "kv_heads": 2, "group": 4, "head_size": 64}
    tensors, table = "query key_cache value_cache", "seq_lens block_table"
    for window in (0, 32):
        scalars: dict[str, Any] = {"scale": {"values": [0.125]}, "window": {"values": [window]}}
        yield case("kv.attend", heads, tensors, f"query_starts {table}", "", **scalars)
        yield case("kv.attend", {**heads, "tokens": 4}, tensors, table, "", **scalars)

    for flag in ({"values": [0]}, {"values": [1]}):
        groups = {"tokens": 16, "groups": 8, "group_size": 128}
        yield case("layer.quantize", groups, "x", power_of_two=flag)
        yield case("layer.rms_norm", {"tokens": 16, "hidden": 4096}, "x residual weight", unit_offset=flag)
        rotary = {
            "tokens": 16,
            "kv_heads": 2,
            "group": 4,
            "rotary_size": 128,
            "head_size": 128,
            "max_positions": 64,
        }
        yield case("layer.rope", rotary, "query key cos_sin", "positions", interleaved=flag)


def verdict(options: argparse.Namespace, target: str, op: str) -> str:
    """Whether these cases show a bug. The reference and the guards replace allclose, and see more."""
    with tempfile.TemporaryDirectory() as folder:
        recipes = [
            each
            for family in (sampler, dispatcher, kv, schemas)
            for dtype in DTYPES
            for each in family(dtype)
        ]
        for number, recipe in enumerate(recipe for its_op, recipe in recipes if its_op == op):
            Path(folder, f"{number}.json").write_text(json.dumps({"format": 1, "op": op, "recipe": recipe}))
        report = run_command(options, "replay", folder, "--target", target, "--device", options.device).report
    if report["bad_files"] or not report["cases"]:
        raise SystemExit(f"no conventional case ran on {target}: {report['bad_files']}")
    return "found" if {finding["check"] for finding in report["findings"]} - UNSEEN else "missed"
