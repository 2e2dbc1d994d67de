"""A warpsift target for kv.write. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/kv.md lists the arguments and rules.
"""

import warpsift


# The parameters choose the form of the cache and of the addresses. A page table may replace `slots`.
@warpsift.target("kv.write", padding="sentinel", dtypes=["float16", "bfloat16"], layouts=["nhd", "hnd"])
def write(key, value, key_cache, value_cache, slots):
    """Stores key and value [tokens, heads, head_size] in caches [blocks, block_size, heads, head_size]."""
    real = slots >= 0
    block_size = key_cache.shape[1]
    place = (slots[real] // block_size, slots[real] % block_size)
    key_cache[place] = key[real]
    value_cache[place] = value[real]
