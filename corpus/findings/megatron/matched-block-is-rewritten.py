"""Tokens that are computed again overwrite a shared block of the prefix cache.

Version: Megatron Core 0.19.2. 0.21.0 has fixed it.
Expected: The second request repeats a cached prompt, so its tokens are written to the dummy block.
Actual: They are written to the block that request 0 also reads.

Cause: When a whole prompt is cached, the context computes its last tokens again, and stores them in the block
that it matched.

Reached by: prefix caching, when a prompt of whole blocks is repeated.

Already reported: https://github.com/NVIDIA/Megatron-LM/issues/6895
"""

import torch
from megatron.core.inference.config import InferenceConfig
from megatron.core.inference.contexts.dynamic_context import DynamicInferenceContext
from megatron.core.inference.inference_request import DynamicInferenceRequest
from megatron.core.inference.sampling_params import SamplingParams
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.transformer.transformer_config import TransformerConfig


def request(number, length):
    return DynamicInferenceRequest(
        request_id=number,
        prompt_tokens=torch.arange(length),
        block_size_tokens=2,
        enable_prefix_caching=True,
        sampling_params=SamplingParams(num_tokens_to_generate=1, termination_id=-1),
    )


groups = ProcessGroupCollection(tp=None, pp=None, ep=None, expt_tp=None, tp_ep=None)
model = TransformerConfig(num_layers=1, hidden_size=8, num_attention_heads=1)
config = InferenceConfig(
    block_size_tokens=2,
    buffer_size_gb=1e-6,
    max_requests=4,
    max_tokens=64,
    max_sequence_length=8,
    enable_prefix_caching=True,
    enable_chunked_prefill=True,
    pg_collection=groups,
)
context = DynamicInferenceContext(model, config)

context.add_request(request(0, 2))
context.add_request(request(1, 2))
print("request 0 reads block", context.request_to_kv_block_ids[0, 0].item())
expected = {context.kv_block_allocator.dummy_block_idx}
actual = set(context.token_to_block_idx[2 : context.active_token_count].tolist())

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
