"""The exceptions that do not count against a kernel."""


class Declined(Exception):
    """The input is past a joint limit of the contract. The case is counted, and is never a finding."""


class Unavailable(Exception):
    """The machine lacks something, such as memory or a library. Not the kernel's fault."""


class BadTarget(Exception):
    """The target is misnamed or wrongly declared. The run ends with exit status 2."""
