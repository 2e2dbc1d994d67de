"""The peer of an op defined in Python: the Triton softmax, tested with Hypothesis against its reference."""

import json

import torch
import triton_softmax
from hypothesis import strategies as st
from hypothesis_rate import cases_per_second

generator = torch.Generator()


def softmax_is_right(seed: int, rows: int, width: int, scale: float) -> None:
    x = scale * torch.randn(rows, width, generator=generator.manual_seed(seed))
    actual = triton_softmax.softmax(x.cuda()).cpu()
    assert torch.allclose(actual.double(), triton_softmax.reference(x.double()), rtol=1e-4, atol=1e-30)


if __name__ == "__main__":
    torch.set_num_threads(1)
    rate = cases_per_second(
        softmax_is_right,
        seed=st.integers(0, 2**32 - 1),
        rows=st.integers(1, triton_softmax.MOST_ROWS),
        width=st.integers(1, triton_softmax.MOST_WIDTH),
        scale=st.sampled_from([0.1, 1, 10]),
    )
    print(json.dumps({"cases_per_second": rate}))
