"""A warpsift target for sampler.verify. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/speculation.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are greedy, bonus_tokens, seed and offset.
@warpsift.target("sampler.verify", accept_edge="exceed", draw_edge="exceed")
def verify(target_probs, draft_probs, draft_tokens, accept_uniforms, draw_uniforms):
    """Gives [rows, drafts + 1] tokens: the accepted drafts, a replacement or a bonus, and then -1."""
    rows, positions, _ = target_probs.shape
    at_drafts = draft_tokens.long()[..., None]
    p, q = target_probs.gather(2, at_drafts)[..., 0], draft_probs.gather(2, at_drafts)[..., 0]
    accepted = (accept_uniforms * q < p).long().cumprod(1).sum(1)

    row = torch.arange(rows, device=accepted.device)
    residuals = (target_probs - torch.nn.functional.pad(draft_probs, (0, 0, 0, 1))).clamp(min=0)
    weights = residuals[row, accepted].double()
    sums = weights.cumsum(1)
    past_the_goal = (sums > draw_uniforms[:, None] * sums[:, -1:]) & (weights > 0)

    tokens = torch.nn.functional.pad(draft_tokens, (0, 1))
    tokens[row, accepted] = past_the_goal.int().argmax(1).int()
    return tokens.masked_fill(torch.arange(positions, device=row.device) > accepted[:, None], -1)
