"""A later chunk of a prompt overwrites a shared block of the prefix cache.

Version: Megatron Core 0.16.1 to 0.21.0.
Expected: The second chunk repeats a cached token, so it is written to the dummy block.
Actual: It is written to the block that request 0 also reads.

Cause: A chunk that matches no new block writes into a shared block that an earlier chunk matched. 0.16.1 to
0.19.2 have no guard, and 0.20.1 and 0.21.0 guard only a chunk that matches a new block.

Reached by: prefix caching with chunked prefill.

Already reported: https://github.com/NVIDIA/Megatron-LM/issues/7061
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

second = request(1, 2)
context.add_request(request(0, 2))
context.add_request(second, prefill_chunk_length=1)
context.chunked_prefill_request_id = 1
context.update_requests(torch.tensor([1, 1]), torch.tensor([7, 7]))
second.remaining_prompt_tokens, second.finished_chunk_token_count = second.prompt_tokens[1:], 1
context.add_request(second)
print("request 0 reads block", context.request_to_kv_block_ids[0, 0].item())
expected = context.kv_block_allocator.dummy_block_idx
actual = context.token_to_block_idx[1].item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
