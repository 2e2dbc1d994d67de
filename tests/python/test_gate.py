"""`check` against a baseline, accepted findings and the settings file."""

import json

import pytest
from team import ROOT, WARPSIFT


def compare(team, target, baseline, *flags):
    return team.run("check", "--target", team.plugin(target), "--baseline", team.plugin(baseline), *flags)


def vocab(team, finding):
    return json.loads((team.folder / "warpsift-out" / finding["case"]).read_text())["recipe"]["vocab"]


def test_a_baseline_sorts_cases_into_broken_fixed_and_still_failing_and_shrinking_keeps_them_so(team):
    ran = compare(team, "drops-all%1,drops-all%7", "drops-all%1,refuses%5")
    assert ran.exit_code == 1
    # Alone, both wrong results would shrink to a vocabulary of 1, and have one id.
    assert [(f["status"], vocab(team, f) % 8) for f in ran.findings + ran.former] == [
        ("broken", 7),
        ("still_failing", 1),
        ("fixed", 5),
    ]
    assert ran.findings[0]["id"] != ran.findings[1]["id"]
    counts = ran.report["baseline"]
    assert counts["broken"] + counts["still_failing"] == ran.report["entries"][0]["failed"]
    assert team.shell(ran.former[0]["replay"]) == 1


def test_a_comparison_does_not_depend_on_the_number_of_workers(team):
    def findings(jobs):
        ran = compare(team, "splits-ties,drops-all%7", "splits-ties,refuses%5", "--jobs", jobs, "--cases=80")
        return [(f["id"], f["status"], f["count"], f["summary"]) for f in ran.findings + ran.former]

    assert len(findings(1)) == 3
    assert findings(1) == findings(3)


@pytest.mark.parametrize("bug", ["splits-ties", "flickers", "remembers"])
def test_a_bug_that_the_baseline_has_too_is_not_red(team, bug):
    ran = compare(team, bug, bug, "--cases=60", "--shrink-time=200ms")
    assert ran.exit_code == 0
    assert {finding["status"] for finding in ran.findings} == {"still_failing"}
    assert not ran.former


@pytest.mark.parametrize("seed", range(4))
def test_a_case_that_the_baseline_passes_only_in_a_used_process_is_not_broken(team, seed):
    ran = compare(team, "drops-all%5", "reads-leftovers", f"--seed={seed}")
    assert ran.exit_code == 0
    assert {finding["status"] for finding in ran.findings} == {"still_failing"}


def test_fail_fast_does_not_stop_at_an_old_failure(team):
    assert compare(team, "splits-ties,refuses%7", "splits-ties", "--fail-fast").exit_code == 1


def test_expect_fix_demands_a_fixed_case(team):
    assert compare(team, "kernel", "refuses%5", "--expect-fix").exit_code == 0
    assert compare(team, "refuses%5", "refuses%5", "--expect-fix").exit_code == 1
    assert compare(team, "declines%5", "refuses%5", "--expect-fix").exit_code == 1
    assert team.run("check", "--expect-fix").exit_code == 2
    absent = team.run("check", "--baseline", "absent.so")
    assert absent.exit_code == 2
    assert "--baseline" in absent.output


def test_five_faults_are_five_findings_and_accepting_one_hides_no_other(team):
    team.bugs = "splits-ties,drops-all%7,writes-past-end%5,changes-input%6,refuses%4"
    first = team.run("check", "--cases=700")
    assert first.report["entries"][0]["failed"] > 200
    assert sorted(f["check"] for f in first.findings) == ["error", "memory", "memory", "oracle", "oracle"]

    tie = next(finding for finding in first.findings if "tie" in finding["traits"])
    team.accept(tie)
    second = team.run("check", "--cases=700")
    assert second.exit_code == 1
    assert {f["id"] for f in second.blocking()} == {f["id"] for f in first.findings} - {tie["id"]}


def test_an_accepted_finding_hides_no_later_bug_with_its_rule_and_traits(team):
    team.bugs = "drops-all%1"
    team.accept(team.run("check").finding("survivors"))
    assert team.run("check").exit_code == 0
    assert team.run("check", "--seed=5").exit_code == 0

    team.bugs = "drops-all%1,drops-all%7"
    (new,) = team.run("check").blocking()
    assert new["status"] == "new"
    team.bugs = "drops-all%1"
    assert team.shell(new["replay"]) == 0


def test_an_accepted_finding_whose_case_passes_covers_nothing(team):
    team.bugs = "drops-all%1"
    accepted = team.run("check").finding("survivors")
    team.accept(accepted)
    team.bugs = "drops-all%7"
    ran = team.run("check")
    assert [finding["id"] for finding in ran.blocking()] == [accepted["id"]]
    assert ran.former[0]["flagged"]


def test_accept_takes_the_start_of_an_id_and_another_report(team):
    team.bugs = "refuses%5"
    finding = team.run("check", out="elsewhere").finding("refused")
    assert team.say("accept", finding["id"][:6], "--reason=x").exit_code == 2
    assert (
        team.say("accept", finding["id"][:6], "--reason=x", "--report=elsewhere/report.json").exit_code == 0
    )
    assert team.run("check").exit_code == 0


def test_accept_needs_no_corpus_and_refuses_an_unknown_id_or_no_reason(team):
    team.configure('target = "kernel.so"\ndevice = "cpu"\ncases = 60')
    assert "report.json: no such file" in team.say("accept", "abc", "--reason=x").output
    team.bugs = "refuses"
    finding = team.run("check").finding("refused")
    mistyped = team.say("accept", finding["id"][:-1] + "x", "--reason=x")
    assert mistyped.exit_code == 2
    assert f'did you mean "{finding["id"]}"' in mistyped.output
    assert team.say("accept", finding["id"], "--reason= ").exit_code == 2
    team.accept(finding)
    assert team.run("check").exit_code == 0

    (team.folder / "warpsift-accepted" / f"{finding['id']}.record").write_text("{")
    damaged = team.run("check")
    assert damaged.exit_code == 1
    assert ".record" in damaged.report["bad_files"][0]


def test_flags_override_tables_which_override_the_top_of_the_settings_file(team):
    top = '\ufefftarget = "kernel.so"\r\ncorpus = "cases"\r\nseed = 7\r\ncases = 3\r\nop = ["sampler"]\r\n'
    team.configure(top + "[check]\r\ncases = 4\r\nallow-skip = true\r\n[fuzz]\r\nseed = 8\r\n")
    assert [team.run("check").report[key] for key in ("seed", "cases")] == [7, 4]
    assert team.run("check", "--cases=5").report["cases"] == 5
    assert team.run("check", "--no-config", "--cases=1", "--op=kv.write").report["target"] == "builtin"


def test_the_settings_file_is_found_in_parent_folders_up_to_the_root_of_the_repository(team):
    team.bugs = "refuses%5"
    (team.folder / ".git").mkdir()
    (team.folder / "a/b").mkdir(parents=True)
    team.accept(team.run("check").finding("refused"))
    assert team.shell(f"cd a/b && {WARPSIFT} check") == 0
    report = team.report("a/b/warpsift-out")
    assert (report["target"], report["cases"], len(report["findings"])) == ("../../kernel.so", 150, 1)

    (team.folder / "a/.git").mkdir()
    assert team.shell(f"cd a/b && {WARPSIFT} check --cases=1 --op=kv.write") == 0
    assert team.report("a/b/warpsift-out")["target"] == "builtin"


def test_a_corpus_may_link_to_folders_of_cases(team):
    team.bugs = "refuses"
    team.run("check", "--cases=20", out="earlier")
    (team.folder / "cases/linked").symlink_to("../earlier/cases")
    (team.folder / "cases/loop").symlink_to(".")
    ran = team.run("check", "--cases=0")
    assert (ran.exit_code, ran.report["cases"]) == (1, 1)


def test_the_settings_file_may_hold_contract_keys_of_other_ops(team):
    team.configure('cases = 1\n[contract]\ngreedy = "first_argmax"\nlimits.tokens.values = [4, 8]\n')
    ran = team.run("check", "--op=kv.write")
    assert ran.exit_code == 0
    assert ran.report["overrides"] == ["greedy=first_argmax", "limits.tokens.values=4,8"]


def test_the_example_settings_file_is_understood(team):
    assert (
        team.run(
            "check", "--config", ROOT / "examples/ci/warpsift.toml", "--target=kernel.so", "--corpus=cases"
        ).report["cases"]
        == 500
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\ntargt = 'x'", 'warpsift.toml:2: targt: unknown key; did you mean "target"?'),
        ("[fuzz]\ncases = 1", "warpsift.toml:2: fuzz.cases: unknown key"),
        ("[chek]\ncases = 1", 'chek.cases: unknown table; did you mean "check"?'),
        ("jobs = 0", "warpsift.toml:1: jobs: Value 0 not in range"),
        ("device = 'gpu'", 'device: "gpu" is not auto'),
        ("seed = [1, 2]", "seed: takes one value, not a list"),
        ("allow-skip = 'no'", "allow-skip: must be true or false"),
        ("target = true", "target: takes a value"),
        ("seed = 2020-01-01", "seed: must be text, a number"),
        ("\n\nseed = ", "warpsift.toml:3: "),
    ],
)
def test_a_bad_setting_is_exit_2_with_its_file_field_and_cause(team, text, complaint):
    team.configure(text)
    ran = team.run("check")
    assert ran.exit_code == 2
    assert complaint in ran.output


LONG_KEY = ".".join(["a"] * 50_000)
TOO_MANY_PARTS = "a key has more than 32 dotted parts"
TOO_DEEP = "arrays and inline tables nest more than 32 deep"
DEEP_SETTINGS = {
    "key": (f"{LONG_KEY} = 1", TOO_MANY_PARTS),
    "quoted key": (LONG_KEY.replace("a", '\'=\' . "\\"#"') + " = 1", TOO_MANY_PARTS),
    "table header": (f"[{LONG_KEY}]", TOO_MANY_PARTS),
    "array of tables": (f"[[{LONG_KEY}]]", TOO_MANY_PARTS),
    "key in an inline table": (f"contract = {{b = '''x'''', {LONG_KEY} = 1}}", TOO_MANY_PARTS),
    "inline tables": ("contract = " + "{a = " * 50_000 + "1" + "}" * 50_000, TOO_DEEP),
    "arrays": ("op = " + "[" * 50_000 + "]" * 50_000, TOO_DEEP),
}


@pytest.mark.parametrize("kind", DEEP_SETTINGS)
def test_a_setting_that_nests_too_deeply_is_exit_2_and_no_crash(team, kind):
    text, cause = DEEP_SETTINGS[kind]
    team.configure(f'# A comment\'s quote opens no string.\nnight = """\n"""\n{text}\n')
    ran = team.say("list")
    assert (ran.exit_code, ran.output) == (2, f"warpsift: warpsift.toml:4: {cause}\n")


def test_dots_and_brackets_in_values_and_comments_are_no_nesting(team):
    noise = ".[{" * 100
    numbers = ", ".join(["0.5"] * 100)
    team.configure(
        f"# {noise}\nnight = \"\\\"{noise}\"\nreason = '''\n'{noise}'''\n[merge]\ncorpus = [{numbers}]\n"
    )
    assert team.say("list").exit_code == 0
