"""Two LoRA adapters of one name share cached blocks.

Version: vLLM 0.26.0. 0.35.0 has fixed it by also hashing the adapter's path.
Expected: Adapters with different weights get different block hashes.
Actual: They get the same hashes, so one reads the keys and values that the other computed.

Cause: The hash of a block covers the adapter's name and nothing of its weights.

Reached by: a server that loads new weights under an old name.

This script needs no GPU.
"""

from vllm.lora.request import LoRARequest
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.request import Request

init_none_hash(sha256)
old, new = (
    Request(
        str(number),
        list(range(16)),
        SamplingParams(),
        None,
        lora_request=LoRARequest("one name", number, f"/adapters/{number}"),
        block_hasher=get_request_block_hasher(16, sha256),
    )
    for number in (1, 2)
)
expected = "different hashes"
actual = "equal hashes" if old.block_hashes == new.block_hashes else "different hashes"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
