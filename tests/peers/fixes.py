"""Fixes for bugs that no release has fixed, applied to a scratch copy of the installed package."""

import importlib.metadata
import os
import shutil
import textwrap
from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str


def scratch_copy(folder, distribution, package, *edits):
    """Makes `folder` a checkout of the package with the edits. The other files are links."""
    installed = importlib.metadata.distribution(distribution).locate_file(package)
    shutil.copytree(installed, folder / package, copy_function=os.symlink)
    for edit in edits:
        file = folder / package / edit.file
        text = file.read_text()
        assert text.count(edit.old) == 1, f"{edit.file} is not as the fix expects"
        file.unlink()
        file.write_text(text.replace(edit.old, edit.new))
    return folder


# After the ternary search, which may have given up, find the k-th value exactly, by bisecting its bits.
# It does not mend a tie at the least float, below which no pivot fits.
_EXACT_SEARCH = """\
if num_finite_total > k:
    key = tl.zeros((), dtype=tl.int64) - 0x80000000
    stride = tl.zeros((), dtype=tl.int64) + 0x80000000
    while stride > 0:
        reached = tl.zeros((), dtype=tl.int32)
        for i in range(0, NUM_TILES):
            at = i * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
            tile = tl.load(LOGITS_ROW + at, mask=at < VOCAB_SIZE, other=-float("inf"))
            bits = tile.to(tl.int32, bitcast=True)
            reached += tl.sum(tl.where(bits < 0, -(bits & 0x7FFFFFFF), bits) >= key + stride).to(tl.int32)
        key = tl.where(reached >= k, key + stride, key)
        stride = stride // 2
    min_larger = tl.where(key < 0, -key - 0x80000000, key).to(tl.int32).to(tl.float32, bitcast=True)
    k_pivot = tl.where(key < 1, 1 - key - 0x80000000, key - 1).to(tl.int32).to(tl.float32, bitcast=True)
    k_pivots_num = tl.zeros((), dtype=tl.uint32)
    num_min_larger = tl.zeros((), dtype=tl.uint32)
    for i in range(0, NUM_TILES):
        at = i * BLOCK_SIZE + tl.arange(0, BLOCK_SIZE)
        tile = tl.load(LOGITS_ROW + at, mask=at < VOCAB_SIZE, other=-float("inf"))
        k_pivots_num += tl.sum(tile >= min_larger)
        num_min_larger += tl.sum(tile == min_larger)
"""
_AFTER_THE_SEARCH = " " * 16 + "duplicate_logit = min_larger\n"
VLLM_SURVIVOR_COUNT = Edit(
    "v1/sample/ops/topk_topp_triton.py",
    _AFTER_THE_SEARCH,
    textwrap.indent(_EXACT_SEARCH, " " * 16) + _AFTER_THE_SEARCH,
)

_CONTEXT = "inference/contexts/dynamic_context.py"
_BIND = "            NVLSAllGatherVDispatcher.set_real_token_count_tensor("
MEGATRON_BIND_THE_COUNT = Edit(_CONTEXT, f"if self._nvls_dispatcher:\n{_BIND}", f"if True:\n{_BIND}")

# 0.21.0 has the dispatcher's half of the EP = 1 fix. This takes it out again.
_HAS_COUNT = "if self.__class__._real_token_count_tensor is not None"
MEGATRON_MASK_ONLY_ABOVE_EP_1 = Edit(
    "transformer/moe/token_dispatcher_inference.py", _HAS_COUNT, f"{_HAS_COUNT} and self.ep_size > 1"
)

_GUARD = "            # Some tokens we are about to compute"
MEGATRON_GUARD_INHERITED_BLOCKS = Edit(
    _CONTEXT,
    f"if num_matched_blocks > 0:\n{_GUARD}",
    f"if num_matched_blocks > 0 or req.num_matched_prefix_blocks >= already_allocated_blocks:\n{_GUARD}",
)
