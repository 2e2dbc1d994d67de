import os

import pytest
from team import Team

# These tests start hundreds of workers, and each would otherwise compile warpsift's modules again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)
