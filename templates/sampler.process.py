"""A warpsift target for sampler.process. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op sampler.process` lists the arguments and rules.
"""

import torch

import warpsift


# The parameters choose the features. The op also has allow-lists, biases and two further penalties.
@warpsift.target("sampler.process", dtypes=["float32", "float16", "bfloat16"])
def process(logits, request_ids, bit_masks, output_ids, output_lengths, frequency):
    """Masks and penalises logits [rows, vocab] in place. The other arguments have a row for each request."""
    tokens = torch.arange(logits.shape[1], device=logits.device)
    allowed = bit_masks[request_ids][:, tokens // 32] >> (tokens % 32) & 1
    generated = torch.arange(output_ids.shape[1], device=logits.device) < output_lengths[request_ids, None]
    counts = torch.zeros(logits.shape, device=logits.device)
    counts.scatter_add_(1, output_ids[request_ids].long(), generated.float())
    logits -= frequency[request_ids, None] * counts
    logits.masked_fill_(allowed == 0, -torch.inf)
