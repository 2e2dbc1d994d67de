"""The harness's peer: a top-k mask in torch on the GPU, tested with Hypothesis against NumPy."""

import json
import sys

import numpy as np
import torch
from hypothesis import strategies as st
from hypothesis_rate import cases_per_second


def mask_rate(rows: int, vocab: int) -> float:
    """Hypothesis draws a seed, each row's k and a grid that makes ties. Drawing each logit is far slower."""

    def mask_is_right(seed: int, top_k: list[int], grid: int) -> None:
        logits = np.random.default_rng(seed).standard_normal((rows, vocab), dtype=np.float32)
        if grid:
            logits[:] = np.round(logits * grid) / grid
        k = np.array(top_k)[:, None]

        on_gpu = torch.from_numpy(logits).cuda()
        kth = on_gpu.topk(max(top_k)).values.gather(1, torch.from_numpy(k - 1).cuda())
        masked = on_gpu.masked_fill(on_gpu < kth, -torch.inf).cpu().numpy()

        cut = np.take_along_axis(np.sort(logits), vocab - k, axis=1)
        assert np.array_equal(masked, np.where(logits >= cut, logits, -np.inf))

    return cases_per_second(
        mask_is_right,
        examples=20,
        seed=st.integers(0, 2**32 - 1),
        top_k=st.lists(st.integers(1, min(vocab, 1024)), min_size=rows, max_size=rows),
        grid=st.sampled_from([0, 4, 256]),
    )


if __name__ == "__main__":
    for shape in sys.argv[1:]:
        rows, vocab = map(int, shape.split("x"))
        print(json.dumps({"shape": shape, "cases_per_second": mask_rate(rows, vocab)}), flush=True)
