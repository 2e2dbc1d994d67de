"""A greedy request keeps all of its tied maxima.

Version: Megatron Core 0.19.2, 0.21.0.
Expected: With `top_k = 1`, the logits [0, 0] give token 0 the probability 1.
Actual: Both tokens get the probability 0.5.

Cause: The top-k filter keeps every token that ties with the k-th. Both sampling backends therefore spread the
log-probs of a greedy row over its tied maxima, and the FlashInfer backend also draws any of them.

Reached by: a request with `top_k = 1` whose best logits tie.

Already reported: https://github.com/NVIDIA/Megatron-LM/issues/7061
"""

import torch
from megatron.core.inference.config import InferenceConfig
from megatron.core.inference.contexts.dynamic_context import DynamicInferenceContext
from megatron.core.inference.inference_request import DynamicInferenceRequest
from megatron.core.inference.sampling.torch_sampling import TorchSampling
from megatron.core.inference.sampling_params import SamplingParams
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.transformer.transformer_config import TransformerConfig


def request(number, length):
    return DynamicInferenceRequest(
        request_id=number,
        prompt_tokens=torch.arange(length),
        block_size_tokens=2,
        enable_prefix_caching=True,
        sampling_params=SamplingParams(num_tokens_to_generate=1, termination_id=-1, top_k=1),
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

context.add_request(request(0, 1))
context.initialize_attention_state()
sampler = TorchSampling(rng=torch.Generator("cuda").manual_seed(0), vocab_size=2)
expected = [[1, 0]]
actual = sampler.log_probs_kernel(torch.zeros(1, 2, device="cuda"), context).exp().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
