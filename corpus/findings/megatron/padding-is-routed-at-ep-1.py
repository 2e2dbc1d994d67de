"""At EP = 1, the inference dispatcher routes padding rows to experts.

Version: Megatron Core 0.19.2, 0.21.0.
Expected: Of one real row and one padding row, the padding row reaches no expert.
Actual: The padding row keeps its expert ids and counts as a valid token.

Cause: In 0.19.2 the dispatcher returns before it masks the padding. 0.21.0 masks first, but its context binds
the count of real tokens only above EP = 1.

Reached by: a MoE model with EP = 1 and a padded batch.

Already reported: https://github.com/NVIDIA/Megatron-LM/issues/7061
"""

import torch
from megatron.core.inference.config import InferenceConfig
from megatron.core.inference.contexts.dynamic_context import DynamicInferenceContext
from megatron.core.inference.inference_request import DynamicInferenceRequest
from megatron.core.inference.sampling_params import SamplingParams
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.transformer.moe.token_dispatcher_inference import NVLSAllGatherVDispatcher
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
model = TransformerConfig(
    num_layers=1, hidden_size=8, num_attention_heads=1, num_moe_experts=2, add_bias_linear=False
)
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

context.add_request(request(0, 1))
context.initialize_attention_state()
dispatcher = NVLSAllGatherVDispatcher(2, [0, 1], model, groups)
hidden, ids = torch.ones(2, 8, device="cuda"), torch.tensor([[0, 1], [0, 1]], device="cuda")
dispatcher.token_dispatch(*dispatcher.dispatch_preprocess(hidden, ids, ids.float()))
valid = dispatcher.routing_map[: dispatcher._valid_tokens().item()]
expected = "routed rows: 1"
actual = f"routed rows: {(valid >= 0).any(1).sum().item()}"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
