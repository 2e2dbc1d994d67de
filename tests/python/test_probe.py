"""What `probe` says of targets that show little, or fit nothing."""

import os
import subprocess
import sys

import numpy_targets as targets


def probe(name, **environment):
    flags = ["--device=cpu", f"--python={sys.executable}", "--cases=60", "--max-elements=2000"]
    command = [os.environ["WARPSIFT"], "probe", f"--target={targets.__file__}:{name}", *flags]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def test_a_sampler_without_log_probs_has_values_ruled_out_and_none_made_stricter():
    done = probe("draws_among_all_ties")
    assert done.returncode == 0
    assert "not lowest_index" in done.stdout
    assert 'top_k_ties="unspecified", greedy="tie_rule")' in done.stdout


def test_a_target_that_fits_nothing_is_given_up_after_few_launches(tmp_path):
    done = probe("drops_everything", LAUNCHES=str(tmp_path / "launches"))
    assert done.returncode == 1
    assert "No candidate fits" in done.stdout
    assert len((tmp_path / "launches").read_text()) < 150
