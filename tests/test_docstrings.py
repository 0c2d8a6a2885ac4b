"""`help()` is enough in a notebook: each parameter is documented, and each example runs."""

import doctest
import inspect
import re
import tomllib
from pathlib import Path

import pytest

import leastcost
from leastcost import demo
from leastcost.scoring.decider import Decider

PUBLIC = [*(getattr(leastcost, name) for name in leastcost.__all__), Decider.decide, demo.loans]
CALLED = [each for each in PUBLIC if not (isinstance(each, type) and issubclass(each, Exception))]


def for_each(members):
    return pytest.mark.parametrize("member", members, ids=lambda member: member.__name__)


def sections(member):
    _, *parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(member), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


@for_each(PUBLIC)
def test_the_examples_give_what_they_show(member):
    runner = doctest.DocTestRunner(verbose=False)
    # Not the module's globals: an example has to import what a user would.
    for example in doctest.DocTestFinder().find(member, globs={member.__name__: member}):
        assert runner.run(example).failed == 0


@for_each(CALLED)
def test_each_parameter_is_documented_and_there_is_an_example(member):
    found = sections(member)
    entries = re.findall(r"^\w+(?:, \w+)*", found.get("Parameters", ""), re.MULTILINE)
    documented = {name for entry in entries for name in entry.split(", ")}
    assert documented == set(inspect.signature(member).parameters) - {"self"}
    assert ">>> " in found.get("Examples", "")


def test_the_version_is_the_projects_and_is_listed():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert leastcost.__version__ == project["version"]
    assert "__version__" in dir(leastcost)
