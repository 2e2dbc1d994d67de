"""The exceptions that do not count against a kernel."""


class Declined(Exception):
    """The input is past a joint limit of the contract. The case is counted, and is never a finding."""


class Unavailable(Exception):
    """The machine lacks something, such as memory or a library. Not the kernel's fault."""


class BadTarget(Exception):
    """The target is misnamed or wrongly declared. The run ends with exit status 2."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocator of Python, torch or CuPy gave up. None of them need be imported to tell."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    signs = ("CUDA error: out of memory", "[CUDA]: out of memory", "can't allocate memory")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
