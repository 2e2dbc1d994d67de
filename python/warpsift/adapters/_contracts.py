"""Parts of contracts that several libraries share."""

from __future__ import annotations

FLOATS = ["float32", "float16", "bfloat16"]
INDICES = ["int32", "int64"]
ATOMIC_ORDER = {
    "repeatable": "atomic adds decide the order within a bucket",
    "bucket_order": "atomic adds decide the order within a bucket",
}
