"""Every line of surface.txt was released, so it stays true. Run this file to append what is new."""

import inspect
from pathlib import Path
from typing import get_args

import typer.main
from pydantic import BaseModel

import leastcost
from leastcost import demo, flows
from leastcost.cli.commands import app
from leastcost.config import Config
from leastcost.flows.deployments import deployments
from leastcost.scoring.decider import Decider
from leastcost.tasks.monitor import BREACH_EVENT, resource_id

RELEASED = Path(__file__).with_name("surface.txt")


def parameters(name, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else place
        default = "required" if parameter.default is parameter.empty else repr(parameter.default)
        yield f"{name}({parameter.name}): {where}, {default}"


def fields(name, kind):
    """The keys and the fixed choices of a type, at every depth."""
    if isinstance(kind, str):
        yield f"{name} = {kind}"
    elif isinstance(kind, type) and issubclass(kind, BaseModel):
        for key, field in kind.model_fields.items():
            yield f"{name}.{field.alias or key}"
            yield from fields(f"{name}.{field.alias or key}", field.annotation)
    for part in get_args(kind):
        yield from fields(name, part)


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
    for function in (Decider.decide, deployments, demo.loans):
        yield from parameters(function.__qualname__, function)
    yield from fields("config", Config)
    yield from commands("leastcost", typer.main.get_command(app))
    yield f"event {BREACH_EVENT} on {resource_id('NAME')}"


def test_nothing_released_has_changed_and_nothing_new_is_unrecorded():
    assert set(RELEASED.read_text().splitlines()) == set(surface())


if __name__ == "__main__":
    RELEASED.write_text(
        "".join(f"{line}\n" for line in sorted({*RELEASED.read_text().splitlines(), *surface()}))
    )
