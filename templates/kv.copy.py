"""A warpsift target for kv.copy. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op kv.copy` lists the arguments and rules.
"""

import torch

import warpsift


# The parameters choose which operations are tested. The op can also copy slots and zero blocks.
@warpsift.target("kv.copy", dtypes=["float32", "float16", "bfloat16"])
def copy_and_gather(cache, source_blocks, destination_blocks, block_table, starts, gathered):
    """Copies blocks of a cache [blocks, block_size, heads, head_size], then gathers each request's tokens."""
    cache[destination_blocks] = cache[source_blocks]
    block_size = cache.shape[1]
    for request, blocks in enumerate(block_table):
        start, end = starts[request : request + 2].tolist()
        positions = torch.arange(end - start, device=cache.device)
        gathered[start:end] = cache[blocks[positions // block_size], positions % block_size]
