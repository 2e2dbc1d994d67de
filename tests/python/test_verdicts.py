"""A green run means that the kernel was tested, and an excuse covers only what it names."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from team import up_to

TARGETS = Path(__file__).with_name("verdict_targets.py")


@pytest.fixture
def run(team):
    """Runs a command on one of the targets. `against` names the baseline."""
    shutil.copy(TARGETS, team.folder / "mine.py")
    team.configure(
        f'python = {json.dumps(sys.executable)}\ndevice = "cpu"\ncorpus = "cases"\njobs = 1\n'
        'max-elements = 4096\nshrink-time = "10s"\n[check]\ncases = 200\n'
    )

    def run(name, *flags, against=None, command="check"):
        baseline = [f"--baseline=mine.py:{against}"] if against else []
        ran = team.run(command, f"--target=mine.py:{name}", *baseline, *flags)
        assert ran.report["verdict"]["exit_code"] == ran.exit_code
        for entry in ran.report["entries"] if command == "check" else []:
            outcomes = ("cases", "declined", "not_runnable", "not_run")
            assert sum(entry.get(key, 0) for key in outcomes) == entry["planned"]
        return ran

    return run


def reasons(ran, cause):
    return " ".join(each["text"] for each in ran.report["verdict"]["reasons"] if each["cause"] == cause)


def test_a_correct_target_is_green_alone_and_against_itself(run):
    assert run("good").exit_code == 0
    assert run("good", against="good").report["verdict"] == {"exit_code": 0, "reasons": []}


@pytest.mark.parametrize("name", ["lacks_a_module", "lacks_memory"])
def test_cases_that_cannot_run_make_the_run_incomplete(run, name):
    alone = run(name)
    assert alone.exit_code == 3
    assert "could not run" in reasons(alone, "incomplete")
    assert run(name, "--allow-skip").exit_code == 0
    assert run(name, *up_to(300), "--seed=1", command="fuzz").exit_code == 3

    compared = run(name, "--allow-skip", against="good")
    assert compared.exit_code == 1
    assert "cannot run cases that the baseline runs" in reasons(compared, "lost_coverage")


def test_a_case_that_runs_when_it_is_tried_again_counts_as_run(run, team):
    ran = run("lacks_memory_once")
    assert (team.folder / "was-short").exists()
    assert (ran.exit_code, ran.report["cases"]) == (0, 200)


def test_declining_most_cases_is_incomplete_and_declining_a_few_is_not(run):
    most = run("declines_most")
    assert most.exit_code == 3
    assert "too wide" in reasons(most, "incomplete")
    assert run("declines_most", "--allow-skip").exit_code == 0
    assert run("declines_most", *up_to(100), "--seed=1", command="fuzz").exit_code == 3
    assert run("declines_some").exit_code == 0
    assert run("declines_some", against="declines_some").exit_code == 0


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("narrowed", "the contract lost vocab over 256"),
        ("loosened", "top_k_ties"),
        ("declines_some", "declines cases that the baseline runs: an awkward width"),
    ],
)
def test_lost_coverage_is_red_and_named_until_a_flag_accepts_it(run, name, loss):
    ran = run(name, against="good")
    assert ran.exit_code == 1
    assert loss in reasons(ran, "lost_coverage")
    assert loss in ran.output
    allowed = run(name, "--allow-narrowing", against="good")
    assert allowed.exit_code == 0
    assert loss in allowed.output


@pytest.mark.parametrize("name", ["narrowed", "declines_some"])
def test_gained_coverage_is_green(run, name):
    assert run("good", against=name).exit_code == 0


def test_fewer_cases_are_lost_coverage(run, team):
    team.configure(f'python = {json.dumps(sys.executable)}\ndevice = "cpu"\ncorpus = "cases"\n')
    assert "runs 20 cases, where the baseline runs 1,000" in reasons(
        run("few_cases", against="good"), "lost_coverage"
    )


def test_a_looser_contract_is_no_fix(run):
    assert run("good", "--expect-fix", against="splits_ties").exit_code == 0
    ran = run("loosened", "--expect-fix", "--allow-narrowing", against="splits_ties")
    assert ran.exit_code == 1
    assert reasons(ran, "no_fix")


@pytest.mark.parametrize("name", ["unfiltered", "always_raises"])
def test_a_baseline_that_passes_no_case_vouches_for_nothing(run, name):
    ran = run(name, against="always_raises")
    assert ran.exit_code == 1
    assert "the baseline passed no case" in ran.output


def test_a_baseline_that_fails_in_another_way_is_no_excuse(run):
    ran = run("aborts", "--cases=15", "--max-elements=16", against="wrong_where_it_aborts")
    assert (ran.exit_code, ran.statuses()) == (1, [("process-died", "broken")])


def test_flaky_failures_are_compared_by_their_rates(run):
    assert run("often_wrong", "--shrink-time=2s", against="rarely_wrong").exit_code == 1
    assert run("often_wrong", "--shrink-time=2s", against="often_wrong").exit_code == 0
    assert run("rarely_wrong", "--shrink-time=2s", against="often_wrong").exit_code == 0


def test_an_accepted_crash_does_not_end_the_run_before_another_bug_shows(run, team):
    first = run("aborts", "--cases=100", "--shrink-time=3s")
    assert first.report["entries"][0]["not_run"] > 0
    team.accept(first.finding("process-died"))
    team.bugs = "second"
    ran = run("aborts", "--cases=100", "--shrink-time=3s")
    assert "survivors" in [finding["rule"] for finding in ran.blocking()]


def test_an_accepted_crash_is_green_once_every_case_has_run(team):
    team.bugs = "aborts"
    team.accept(team.run("check", "--cases=20", "--min-elements=64").finding("process-died"))
    ran = team.run("check", "--min-elements=64")
    assert (ran.exit_code, ran.report["cases"]) == (0, 150)
    assert ran.report["entries"][0]["failed"] > 100


def test_a_finding_accepted_from_fuzz_does_not_cover_a_second_bug(run, team):
    for finding in run("wrong_at_three", *up_to(500), "--seed=1", command="fuzz").findings:
        team.accept(finding)
    assert run("wrong_at_three").exit_code == 0
    assert run("wrong_at_three", "--seed=9").exit_code == 0
    team.bugs = "second"
    assert run("wrong_at_three").exit_code == 1
    assert run("wrong_at_three", "--seed=9").exit_code == 1
    assert run("wrong_at_three", *up_to(200), "--seed=2", command="fuzz").exit_code == 1


def test_a_clear_rise_withdraws_an_acceptance_until_it_is_given_again(team):
    team.bugs = "drops-all%1"
    team.accept(team.run("check").finding("survivors"))
    team.bugs = "drops-all"
    risen = team.run("check", "--seed=5")
    (finding,) = (finding for finding in risen.findings if "rise" in finding)
    assert risen.exit_code == 1
    assert "when it was accepted" in risen.output
    team.accept(finding)
    assert not any("rise" in finding for finding in team.run("check", "--seed=5").findings)


def test_failures_that_shrink_to_another_id_are_not_covered(run, team):
    first = run("many_bugs", "--allow-skip").findings[0]
    team.accept(first)
    ran = run("many_bugs", "--allow-skip")
    assert ran.exit_code == 1
    assert first["id"] not in {finding["id"] for finding in ran.blocking()}


def test_a_hang_that_needs_earlier_calls_is_a_finding(run):
    # If a busy machine times out a healthy call, the next worker still has enough cases to reach the hang.
    ran = run("deadlocks", "--timeout=500ms", "--shrink-time=1s", "--cases=2000", "--fail-fast")
    assert (ran.exit_code, {finding["check"] for finding in ran.findings}) == (1, {"hang"})


def test_dismissed_timeouts_do_not_silence_a_later_hang(run):
    ran = run(
        "hangs_after_stalls",
        "--timeout=200ms",
        "--shrink-time=1s",
        "--fail-fast",
        "--time=4m",
        command="fuzz",
    )
    assert (ran.exit_code, {finding["check"] for finding in ran.findings}) == (1, {"hang"})


@pytest.mark.parametrize("command", ["check", "fuzz"])
def test_only_the_first_and_the_smallest_case_of_a_hang_get_a_long_timeout(run, team, command):
    flags = [*up_to(30), "--seed=1"] if command == "fuzz" else []
    finding = run("hangs_now_and_then", "--timeout=1s", *flags, command=command).finding("no-return")
    assert finding["minimised"]
    assert "after 3 s" in finding["summary"]
    assert finding["count"] > 1 or command == "check"
    # Each line has a dot for each 50 ms of a hang. A busy machine can only make a line shorter.
    waits = (team.folder / "hangs").read_text().split()
    assert len(waits) > 2
    assert sum(len(dots) >= 18 for dots in waits) <= 2


def test_a_hang_does_not_shrink_to_a_case_that_is_merely_slow(run, team):
    finding = run("slow_below_a_hang", "--timeout=400ms", "--contract=limits.rows.max=1").finding("no-return")
    case = json.loads((team.folder / "warpsift-out" / finding["case"]).read_text())
    assert case["recipe"]["vocab"] >= 7
    assert "after 1.2 s" in finding["summary"]


def test_a_call_that_waits_for_a_child_times_out(run):
    ran = run("waits_for_a_child", "--timeout=200ms", "--shrink-time=1ms", "--cases=1")
    assert (ran.exit_code, ran.findings[0]["check"]) == (1, "hang")


def test_a_finding_names_the_contract_value_that_would_make_it_pass(run):
    ran = run("splits_ties")
    assert "top_k_ties=any_k" in ran.finding("survivors")["passes_with"]
    assert "passes with --contract top_k_ties=" in ran.output
    assert "passes_with" not in run("always_raises").findings[0]


def test_an_open_finding_is_not_fixed_by_a_looser_contract(run, team):
    assert run("splits_ties", *up_to(200), "--seed=1", command="fuzz").exit_code == 1
    file = team.folder / "mine.py"
    strict = file.read_text()
    file.write_text(strict.replace("()\ndef splits_ties", '(top_k_ties="any_k")\ndef splits_ties'))
    night = run("splits_ties", *up_to(20), command="fuzz")
    assert night.exit_code == 3
    assert "passes only because the contract lost" in reasons(night, "incomplete")

    team.accept(night.former[0])
    assert run("splits_ties", *up_to(20), command="fuzz").exit_code == 0


def test_a_further_check_that_cannot_run_does_not_pass(run):
    ran = run("lacks_memory_for_a_row_alone")
    assert ran.exit_code == 3
    assert "could not run" in reasons(ran, "incomplete")
