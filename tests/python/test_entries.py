"""What the decorator makes of a declaration."""

import subprocess
import sys
from pathlib import Path

import pytest

import warpsift


def test_parameters_become_arguments_and_a_default_of_none_makes_one_omissible():
    def sample(logits, top_k, stream, top_p=None, tile=128): ...

    contract = warpsift.Entry("sampler.sample", sample, returns=["tokens"], arguments=["seed"]).contract
    assert contract == {"arguments": ["seed", "logits", "top_k", "top_p", "tokens"], "omissible": ["top_p"]}


def test_the_public_methods_of_a_class_are_its_verbs():
    class Planner:
        def reset(self, blocks): ...

        @staticmethod
        def finish(request): ...

        def _helper(self, anything): ...

    entry = warpsift.Entry("kv.prefix", Planner)
    assert {verb: entry.verbs[verb].names for verb in entry.verbs} == {
        "reset": ["blocks"],
        "finish": ["request"],
    }


def test_a_decorated_function_is_still_itself():
    def double(logits):
        return 2 * logits

    assert warpsift.target("sampler.filter")(double) is double


def mask(logits): ...


@pytest.mark.parametrize(
    ("kernel", "keywords", "message"),
    [
        (lambda logits: ..., {}, "needs a name"),
        (lambda *tensors: ..., {"name": "f"}, "passed by name"),
        (lambda workspace: ..., {"name": "f"}, "workspace_bytes"),
        (mask, {"arrays": "jax"}, "torch.*numpy"),
        (mask, {"dtypes": [float]}, "plain JSON"),
        (mask, {"arguments": "top_k"}, "must be a list"),
    ],
)
def test_a_wrong_declaration_says_what_is_wrong(kernel, keywords, message):
    with pytest.raises(warpsift.BadTarget, match=message):
        warpsift.Entry("sampler.filter", kernel, **keywords)


def test_the_decorator_needs_its_parentheses():
    with pytest.raises(warpsift.BadTarget, match="needs an op or its name"):
        warpsift.target(mask)


def test_importing_the_package_imports_no_array_library():
    code = "import sys, warpsift.worker; print({'numpy', 'torch', 'triton'} & set(sys.modules))"
    folder = Path(warpsift.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) == "set()\n"
