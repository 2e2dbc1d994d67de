"""Planners of kv.prefix that move live requests, and planners that stop scheduling."""

import os
from collections import Counter

import pytest

import warpsift

STALL = "the planner stopped scheduling while requests waited and blocks were free"


@warpsift.target("kv.prefix", arrays="numpy", limits={"block_size": {"max": 4}})
class Radix:
    """Computes each prompt itself. It then moves a request onto an equal full block of another live request
    and frees the duplicate, as a radix cache does when it inserts. $BUGS names its mistake, if it has one.
    """

    def reset(self, blocks, block_size):
        self.blocks, self.size, self.bug = blocks, block_size, os.environ["BUGS"]
        self.texts, self.tables, self.computed, self.users = {}, {}, {}, Counter()
        self.steps = 0
        return {"dummy_block": []}

    def add(self, request, tokens):
        self.texts[request], self.tables[request], self.computed[request] = tokens.tolist(), [], 0

    def step(self, requests, budgets):
        self.steps += 1
        plan = {name: [] for name in ("scheduled", "starts", "counts", "token_slots", "preempted")}
        for request, budget in zip(requests.tolist(), budgets.tolist(), strict=True):
            table, start = self.tables[request], self.computed[request]
            missing = -(-(start + budget) // self.size) - len(table)
            free = self._free()
            if missing > len(free) or self._ignores(request):
                continue
            table += free[:missing]
            self.users.update(free[:missing])
            self.computed[request] += budget
            plan["scheduled"].append(request)
            plan["starts"].append(start)
            plan["counts"].append(budget)
            positions = range(start, start + budget)
            plan["token_slots"] += [table[at // self.size] * self.size + at % self.size for at in positions]
        rows = [self.tables[request] for request in plan["scheduled"]]
        width = max(map(len, rows), default=0)
        plan["block_table"] = [block for row in rows for block in row + [-1] * (width - len(row))]
        for request in plan["scheduled"]:
            self._share_blocks(request)
        return {**plan, "table_width": width}

    def _share_blocks(self, request):
        table = self.tables[request]
        for page in range(self.computed[request] // self.size):
            end = (page + 1) * self.size
            begin = end - self.size if self.bug == "compares-one-block" else 0
            for other, text in self.texts.items():
                if other == request:
                    break
                if self.computed[other] >= end and text[begin:end] == self.texts[request][begin:end]:
                    self._move(table, page, self.tables[other][page])
                    break

    def _move(self, table, page, block):
        self.users[table[page]] -= 1
        self.users[block] += 1
        if self.bug != "keeps-the-freed-block":
            table[page] = block

    def _ignores(self, request):
        return {
            "one-step": self.steps > 1,
            "one-step-a-request": self.computed[request] > 0,
            "first-request": request > 0,
        }.get(self.bug, False)

    def _free(self):
        return [block for block in range(self.blocks) if self.users[block] <= 0]

    def finish(self, request):
        self.users.subtract(self.tables.pop(request))
        del self.texts[request]

    def free_blocks(self):
        return self.blocks if self.bug else len(self._free())


def check(team, bug=""):
    team.bugs = bug
    return team.run("check", f"--target={__file__}:Radix", "--cases=200", "--max-elements=256", "--fail-fast")


def test_a_planner_may_move_a_live_request_onto_equal_blocks(team):
    ran = check(team)
    assert ran.exit_code == 0, ran.output
    assert (ran.report["cases"], ran.report["entries"][0]["declined"]) == (200, 0)


@pytest.mark.parametrize("bug", ["keeps-the-freed-block", "compares-one-block"])
def test_a_wrong_move_is_a_finding(team, bug):
    ran = check(team, bug)
    assert ran.exit_code == 1, ran.output
    assert ran.findings[0]["rule"] in ("read_back", "live_block_reused", "matched_block_rewritten")


@pytest.mark.parametrize("bug", ["one-step", "one-step-a-request", "first-request"])
def test_a_planner_that_stops_scheduling_declines_most_cases(team, bug):
    ran = check(team, bug)
    assert not ran.findings
    assert ran.report["entries"][0]["declined"] > 120
    assert STALL in ran.output


@warpsift.target("kv.prefix", arrays="numpy")
class ForgetsToDeclareItsWriter(Radix):
    def write(self, key, slots, key_cache):
        raise AssertionError("this is never called")


def test_a_writer_that_would_never_be_called_is_refused(team):
    ran = team.run("check", f"--target={__file__}:ForgetsToDeclareItsWriter")
    assert ran.exit_code == 2, ran.output
    assert "only if the rule writer is own" in ran.output
