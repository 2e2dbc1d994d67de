import os

import pytest

# Without bytecode, every worker takes twice as long to start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_addoption(parser):
    parser.addoption("--all-kernels", action="store_true", help="compile all of FlashInfer's kernels")


@pytest.fixture
def all_kernels(request):
    if not request.config.getoption("--all-kernels"):
        pytest.skip("it compiles for minutes; pass --all-kernels")
