"""surface.txt holds what the manual shows, and the fields of results and of `--json`.

Every line was released, so it stays true. Run this file to append what is new.
"""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import get_args

import typer.main
from pydantic import BaseModel
from sklearn.linear_model import LogisticRegression

import leastcost
from leastcost import demo, flows
from leastcost.checks.report import CheckReport
from leastcost.cli.commands import app
from leastcost.config import STRATEGIES, Config
from leastcost.flows.deployments import deployments
from leastcost.runs.pruning import Pruned
from leastcost.scoring.decider import Decider
from leastcost.scoring.explanation import Explanation
from leastcost.tasks.events import BREACH_EVENT, REFUSAL_EVENT, resource_id

RELEASED = Path(__file__).with_name("surface.txt")
MANUAL = Path(__file__).parents[2] / "docs/python.md"


def parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else place
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        if parameter.name != "self":
            yield f"{name}({parameter.name}): {where}, {default}"


def fields(name, kind, with_properties=True):
    """The keys and the fixed choices of a type, at every depth."""
    if isinstance(kind, str):
        yield f"{name} = {kind}"
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        for key, field in kind.model_fields.items():
            yield f"{name}.{field.alias or key}"
            yield from fields(f"{name}.{field.alias or key}", field.annotation, with_properties)
        if with_properties:
            yield from (f"{name}.{key}" for key, _ in inspect.getmembers(kind, is_own_property))
    for part in get_args(kind):
        yield from fields(name, part, with_properties)


def is_own_property(member):
    return isinstance(member, property) and member.fget.__module__.startswith("leastcost")


def attributes():
    """Of the public objects, those that the page on the Python API names in code."""
    X, y = [[0], [1]] * 10, [0, 1] * 10
    code = re.findall(r"```python\n.*?```|`[^`\n]+`", MANUAL.read_text(), re.DOTALL)
    shown = set(re.findall(r"\w+", " ".join(code)))
    wrappers = (leastcost.MetaCostClassifier, leastcost.MinimumCostClassifier, leastcost.WeightedClassifier)
    auto = leastcost.AutoCostClassifier(learner="logistic", candidates=["plain"])
    for model in (auto, *(wrapper(LogisticRegression()) for wrapper in wrappers)):
        names = shown & {*dir(model.fit(X, y))} - {*model.get_params()}
        yield from (f"{type(model).__name__}.{name}" for name in names if hasattr(model, name))
    yield from (f"AutoCostClassifier.comparison_[{column}]" for column in auto.comparison_)
    yield from (
        f"Costs.{name}" for name in ("actions", "classes", "columns") if hasattr(leastcost.Costs, name)
    )
    yield from (f"Decider.{field.name}" for field in dataclasses.fields(Decider) if field.name == "version")


def commands(name, command):
    for place, parameter in enumerate(command.params):
        option = parameter.opts[0]
        yield f"{name} {option if option.startswith('-') else f'argument {place}'}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def surface():
    for name in leastcost.__all__:
        member = getattr(leastcost, name)
        yield name
        if not (isinstance(member, type) and issubclass(member, Exception)):
            yield from parameters(name, member)
    for name in flows.__all__:
        flow = getattr(flows, name)
        yield from parameters(flow.name, flow.fn)
        yield from fields(f"{flow.name} result", inspect.signature(flow.fn).return_annotation)
    for function in (Decider.decide, deployments, demo.loans, demo.payments, demo.subscribers):
        yield from parameters(function.__qualname__, function)
    for command, result in {"check": CheckReport, "explain": Explanation, "models prune": Pruned}.items():
        yield from fields(f"leastcost {command} --json", result, with_properties=False)
    yield from attributes()
    yield from fields("config", Config, with_properties=False)
    yield from (f"config.strategy = {name}" for name in ("auto", *STRATEGIES))
    yield from (f"config.auto.candidates = {name}" for name in STRATEGIES)
    yield from commands("leastcost", typer.main.get_command(app))
    yield from (f"event {event} on {resource_id('NAME')}" for event in (BREACH_EVENT, REFUSAL_EVENT))


def test_nothing_released_has_changed_and_nothing_new_is_unrecorded():
    assert set(RELEASED.read_text().splitlines()) == set(surface())


if __name__ == "__main__":
    RELEASED.write_text(
        "".join(f"{line}\n" for line in sorted({*RELEASED.read_text().splitlines(), *surface()}))
    )
