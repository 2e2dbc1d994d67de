"""Unused columns of the block table hold -1 in a graphed decode step.

Version: Megatron Core 0.19.2. 0.21.0 has fixed it.
Expected: The unused columns of a request's row hold the dummy block.
Actual: They hold -1.

Cause: The context leaves -1 in the columns that a request does not use, and a captured attention kernel may
load them.

Reached by: decoding with CUDA graphs.

Already reported: https://github.com/NVIDIA/Megatron-LM/issues/6481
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
    num_cuda_graphs=1,
)
context = DynamicInferenceContext(model, config)

context.add_request(request(0, 1))
context.update_requests(torch.tensor([1]), torch.tensor([7]))
context.initialize_attention_state()
table = context.active_attn_metadata["mha_metadata"].state_data["block_table"]
expected = {context.kv_block_allocator.dummy_block_idx}
actual = set(table[0, 1:].tolist())

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
