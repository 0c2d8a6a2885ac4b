"""A backtest's result: for the terminal, for Prefect, and as a page."""

import numpy as np

from leastcost.config import Config
from leastcost.report import figures, terminal, text, words
from leastcost.report import markdown as md
from leastcost.report.page import templates
from leastcost.runs.backtest import BacktestResult


def describe(result: BacktestResult) -> str:
    return text.paragraphs(
        words.sentence(_headline(result)),
        text.table(*_totals_table(result)),
        terminal.switches(result.incumbent),
        text.table(*_steps_table(result), text_columns=2),
        "\n".join([*_remarks(result), *_refusals(result)]),
        text.warnings(result.warnings),
        f"Report: {result.report}",
    )


def markdown(result: BacktestResult) -> str:
    return text.paragraphs(
        f"# Backtest of {md.text(result.name)}",
        md.text(words.sentence(_headline(result))),
        md.table(*_totals_table(result)),
        md.switches(result.incumbent),
        md.first_rows(*_steps_table(result)),
        *map(md.text, [*_remarks(result), *_refusals(result)[: md.MOST_ROWS]]),
        *md.warnings(result.warnings),
        md.opening(result.report),
    )


def page(result: BacktestResult, config: Config) -> str:
    saved, promoted = _saved(result), [step.promoted for step in result.steps]
    return (
        templates()
        .get_template("backtest.html")
        .render(
            result=result,
            config=config,
            headline=_headline(result),
            gate=_gate(result),
            exploration=_exploration(result),
            totals=_totals(result),
            table=_steps_table(result),
            refusals=_refusals(result),
            pictures=figures.draw_backtest(saved.cumsum(axis=0), promoted),
            colours=figures.COLOURS[: saved.shape[1]],
        )
    )


def _headline(result: BacktestResult) -> list[words.Phrase]:
    steps, rows = result.steps, words.spoken_for(sum(step.rows for step in result.steps), result.coverage)
    opening = f"On {rows} from {steps[0].start} to {steps[-1].end}, "
    retraining: list[words.Phrase] = [*words.against(result.retraining, "never retraining"), ("plain", ".")]
    if result.incumbent:
        ours: list[words.Phrase] = [
            ("plain", opening + "this loop "),
            *words.against_incumbent(result.incumbent),
        ]
        return [*ours, ("plain", " Retraining "), *retraining]
    return [("plain", opening + "retraining "), *retraining]


def _remarks(result: BacktestResult) -> list[str]:
    return list(filter(None, [words.hidden_labels(result.coverage), _exploration(result), _gate(result)]))


def _exploration(result: BacktestResult) -> str:
    if (found := result.exploration) is None:
        return ""
    net = words.sentence(words.against(found.gain, "one that never explores"))
    spent = f"cost {words.money(found.spent)}" if found.spent >= 0 else f"gained {words.money(-found.spent)}"
    return f"Exploring {words.count(found.rows, 'row')} {spent} on those rows. In all, the loop {net}."


def _gate(result: BacktestResult) -> str:
    refused, retrainings = sum(not step.promoted for step in result.steps), len(result.steps) - 1
    if not refused:
        return "Every retraining was promoted."
    effect = words.sentence(words.against(result.gate, "always promoting"))
    return f"The gate refused {refused:,} of {words.count(retrainings, 'retraining')}, which {effect}."


def _refusals(result: BacktestResult) -> list[str]:
    return [f"Step {step.number}: {step.reason}" for step in result.steps if not step.promoted]


def _costs(result: BacktestResult) -> np.ndarray:
    """[step, way of deciding], in the order of `_totals`."""
    return np.array(
        [(s.cost, s.never_retrained_cost, s.always_promoted_cost, s.constant_cost) for s in result.steps]
    )


def _saved(result: BacktestResult) -> np.ndarray:
    return _costs(result)[:, -1:] - _costs(result)[:, :-1]


def _totals(result: BacktestResult) -> list[tuple[str, float, float | None]]:
    names = ["This loop", "Never retrained", "Always promoted", f'Always "{result.constant_action}"']
    savings = [
        result.savings,
        result.never_retrained,
        result.always_promoted,
        None if result.savings is None else 0,
    ]
    return list(zip(names, _costs(result).sum(axis=0).tolist(), savings, strict=True))


def _totals_table(result: BacktestResult) -> tuple[list[str], list[tuple[str, ...]]]:
    rows = [(name, words.money(cost), words.percent(saved)) for name, cost, saved in _totals(result)]
    return ["Decided by", "Cost", "Savings"], list(rows)


def _steps_table(result: BacktestResult) -> tuple[list[str], list[tuple[str, ...]]]:
    header = ["Step", "Champion", "Rows", "Loop saved", "Never retrained", "Always promoted"]
    return header, [
        (
            f"{s.number}: {s.start}",
            s.version + ("" if s.promoted else " stays"),
            f"{s.rows:,}",
            *map(words.money, saved),
        )
        for s, saved in zip(result.steps, _saved(result).tolist(), strict=True)
    ]
