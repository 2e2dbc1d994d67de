"""What the contracts of vLLM's samplers share."""

from __future__ import annotations

NO_OUTPUT = {"strided_output": "it takes no output tensor"}
NO_PADDING = {"padding_requests": "the engine gives it no padding rows, and it does not test for the id -1"}
NO_FP64 = {"use_fp64": "noise in float64 is an option of the server, and is off by default"}
