"""A warpsift target for kv.prefix. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/kv.md lists the arguments and rules.
"""

from dataclasses import dataclass, field

import warpsift


@dataclass
class Request:
    tokens: list
    prompt_length: int
    computed: int = 0
    blocks: list = field(default_factory=list)


@warpsift.target("kv.prefix", arrays="numpy")
class Planner:
    """A planner that shares no blocks, with a method for each verb. Call your cache in `step` and
    `finish`."""

    def reset(self, block_size, blocks):
        self.block_size, self.free, self.requests = block_size, list(range(blocks)), {}
        return {"dummy_block": []}

    def add(self, request, tokens, prompt_length):
        self.requests[request] = Request(tokens.tolist(), prompt_length)

    def step(self, requests, budgets):
        scheduled, starts, counts, slots = [], [], [], []
        size = self.block_size
        for number, budget in zip(requests.tolist(), budgets.tolist(), strict=True):
            request = self.requests[number]
            start = request.computed
            end = start + max(1, min(budget, request.prompt_length - start))
            missing = (end + size - 1) // size - len(request.blocks)
            if missing > len(self.free):
                continue
            request.blocks += [self.free.pop() for _ in range(missing)]
            request.computed = end
            scheduled.append(number)
            starts.append(start)
            counts.append(end - start)
            slots += [request.blocks[i // size] * size + i % size for i in range(start, end)]
        rows = [self.requests[number].blocks for number in scheduled]
        width = max(map(len, rows), default=0)
        return {
            "scheduled": scheduled,
            "starts": starts,
            "counts": counts,
            "token_slots": slots,
            "block_table": [block for row in rows for block in row + [-1] * (width - len(row))],
            "table_width": width,
            "preempted": [],
        }

    def finish(self, request):
        self.free += self.requests.pop(request).blocks

    def free_blocks(self):
        return len(self.free)
