"""A warpsift target for kv.slots. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op kv.slots` lists the arguments and rules.
"""

import torch

import warpsift


# The parameters choose the outputs. The op also has positions, the slots of drafts and lists of pages.
@warpsift.target("kv.slots")
def slot_mapping(query_starts, seq_lens, block_table, block_size, slots):
    """Gives each new token its slot in the cache, and each padding token -1."""
    slots.fill_(-1)
    for request, length in enumerate(seq_lens.tolist()):
        start, end = query_starts[request : request + 2].tolist()
        positions = torch.arange(length - (end - start), length, device=slots.device)
        slots[start:end] = (
            block_table[request, positions // block_size].long() * block_size + positions % block_size
        )
