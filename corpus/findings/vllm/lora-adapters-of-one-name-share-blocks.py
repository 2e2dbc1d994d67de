"""Two LoRA adapters of the same name get the same block hashes, so one reads the KV that the other computed.

The hash covers the adapter's name and nothing of its weights. This script needs no GPU.

Versions: vLLM 0.26.0. It is fixed in 0.35.0, which also hashes the adapter's path. Any model reaches it on a
server that loads new weights under an old name.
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
assert old.block_hashes != new.block_hashes
