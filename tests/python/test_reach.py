"""Path edges, what a report says was reached, and the pruning of seeds."""

import json

from team import ROOT, up_to


def test_the_edge_at_which_a_launch_changes_is_listed_and_its_bug_found(team):
    team.bugs = "switches"
    ran = team.run("fuzz", *up_to(3000), "--seed=1")
    (edge,) = ran.report["entries"][0]["reach"]["edges"]
    assert (edge["size"], edge["below"], edge["above"]) == ("vocab", 37, 38)
    assert edge["change"] == "mask_kernel goes from 64 to 128 threads a block"
    case = json.loads((team.folder / "warpsift-out" / ran.findings[0]["case"]).read_text())
    assert case["recipe"]["vocab"] == 38


def test_an_unknown_source_of_feedback_is_refused_with_the_known_ones(team):
    ran = team.run("fuzz", "--feedback=edges,luck")
    assert ran.exit_code == 2
    assert '"luck" is not one of oracle, edges' in ran.output


def test_a_report_tells_what_was_reached_from_what_was_not_and_what_the_contract_rules_out(team):
    (few,) = team.run("check", "--cases=1").report["entries"]
    (many,) = team.run("check", "--cases=600").report["entries"]
    assert "a burst of launches" in few["reach"]["unreached"]
    assert many["reach"]["unreached"] == []
    assert "tie at the cut" in {situation["name"] for situation in many["reach"]["situations"]}
    assert {"an empty batch", "a vocabulary of 32,768 or more"} <= set(many["untested"])


def test_the_emulator_lists_the_lines_that_never_ran(team):
    def never_run(*flags):
        sources = team.run("check", *flags).report["sources"]
        (source,) = (each for each in sources if each["path"].endswith("broken.cu"))
        return source["never_run"]

    lines = (ROOT / "tests/harness/broken.cu").read_text().splitlines()
    (on_a_workspace,) = (number for number, line in enumerate(lines, 1) if "note.tag != note_tag" in line)
    assert on_a_workspace in never_run()
    assert on_a_workspace not in never_run("--contract=workspace=garbage")


def test_a_night_resumes_from_its_seeds_and_prunes_only_its_own_that_add_nothing(team):
    def seeds():
        return set(team.folder.glob("cases/seeds/**/*.json"))

    first = team.run("fuzz", *up_to(3000), "--seed=1", "--max-elements=64")
    before = seeds()
    by_hand = next(iter(before)).with_name("mine.json")
    by_hand.write_text(next(iter(before)).read_text())
    second = team.run("fuzz", *up_to(3000), "--seed=2", "--max-elements=64")
    assert before - seeds()
    assert before & seeds()
    assert by_hand.exists()
    assert second.report["timeline"][-1]["features"] >= first.report["timeline"][-1]["features"]
