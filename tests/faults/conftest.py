import sys

import pytest
from team import ROOT, Team

# The tests read the list of faults with the benchmarks' module fault_list.
sys.path.append(str(ROOT / "bench"))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)
