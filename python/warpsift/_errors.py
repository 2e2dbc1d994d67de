"""The exceptions that do not count against a kernel."""


class Declined(Exception):
    """Raise it for an input past a limit that the contract cannot express, such as a product of two sizes.

    The case is counted as declined, and is never a finding.
    """


class Unavailable(Exception):
    """Raise it when the machine lacks something, such as memory or a library. The kernel is not blamed."""


class BadTarget(Exception):
    """The target is misnamed or wrongly declared. The run ends with exit status 2."""
