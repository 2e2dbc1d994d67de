"""Triton kernels that copy their logits. Each has a fault, unless FIXED is set."""

import os

import torch
import triton
import triton.language as tl

import warpsift

FIXED = "FIXED" in os.environ
BLOCK = 1024


@triton.jit
def through_scratch(source, scratch, out, count, waits: tl.constexpr, block: tl.constexpr):
    lanes = tl.arange(0, block)
    forwards, backwards = tl.program_id(0) * block + lanes, tl.program_id(0) * block + block - 1 - lanes
    tl.store(scratch + forwards, tl.load(source + forwards, mask=forwards < count))
    if waits:
        tl.debug_barrier()
    tl.store(out + backwards, tl.load(scratch + backwards), mask=backwards < count)  # The race.


def copy_through(scratch, logits, waits):
    out, count = torch.empty_like(logits), logits.numel()
    through_scratch[(triton.cdiv(count, BLOCK),)](logits, scratch, out, count, waits, BLOCK)
    return out


def scratch_for(logits, short_by=0):
    return logits.new_zeros(triton.cdiv(logits.numel(), BLOCK) * BLOCK - short_by)


@warpsift.target("sampler.filter", capturable=True)
def no_barrier(logits):
    return copy_through(scratch_for(logits), logits, waits=FIXED)


@warpsift.target("sampler.filter")
def short_scratch(logits):
    return copy_through(scratch_for(logits, short_by=0 if FIXED else 4), logits, waits=True)


@warpsift.target("sampler.filter")
def gpu_path(logits):
    return logits + 1 if logits.is_cuda and not FIXED else logits.clone()


@triton.autotune([triton.Config({"block": block}) for block in (256, 128, 64)], key=[])
@triton.jit
def tuned_copy(source, out, count, longest_step: tl.constexpr, block: tl.constexpr):
    for start in range(0, count, max(block, longest_step)):
        offsets = start + tl.arange(0, block)
        tl.store(out + offsets, tl.load(source + offsets, mask=offsets < count), mask=offsets < count)


@warpsift.target("sampler.filter")
def last_configuration(logits):
    out = torch.zeros_like(logits)
    tuned_copy[(1,)](logits, out, logits.numel(), 0 if FIXED else 128)
    return out


@triton.jit
def with_a_texture(source, out, count, shift, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    if count < 0:
        offsets = tl.inline_asm_elementwise("txq.width.b32 $0, [$1];", "=r,r", [offsets], tl.int32, True, 1)
    tl.store(out + offsets, tl.load(source + offsets, mask=offsets < count) + shift, mask=offsets < count)


@warpsift.target("sampler.filter")
def interpreted(logits):
    out, count = torch.empty_like(logits), logits.numel()
    with_a_texture[(triton.cdiv(count, BLOCK),)](logits, out, count, 0.0 if FIXED else 1.0, BLOCK)
    return out
