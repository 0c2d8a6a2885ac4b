"""Formulas for costs and conditions: parsed against an allow-list and evaluated, never run as code."""

import ast
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from leastcost.costs.terms import Call, Column, Term, apply, columns_of, evaluate, is_raw, tests_null
from leastcost.errors import ConfigError, nearest

MAX_LENGTH = 2000
MAX_DEPTH = 50

_ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Pow: "**"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_UNARY = {ast.Not: "not", ast.USub: "negative", ast.UAdd: "positive"}
_USAGE = {
    "min": "min(a, b, ...)",
    "max": "max(a, b, ...)",
    "abs": "abs(a)",
    "where": "where(condition, a, b)",
    "coalesce": "coalesce(a, b, ...)",
    "isnull": "isnull(a)",
    "col": 'col("column name")',
}
_ALLOWED = (
    "A formula may use numbers, columns, constants, + - * / // **, comparisons, in, and, or, not, "
    f"{', '.join(_USAGE.values())}."
)
_HINTS = {
    r"(?<![\"'0-9])[0-9]{4}-[0-9]{2}-[0-9]{2}": 'Put a date in quotes: "2026-01-31".',
    r"(?<![<>=!])=(?!=)|<>": "Compare with == or !=.",
    r"[&|]|\b(AND|OR|NOT)\b": "Join conditions with and, or, not, in lower case.",
    r"(?i)\bis\s+(not\s+)?(null|none)\b": "Write isnull(x), or not isnull(x).",
    r"\sIN\s": "Write `in` in lower case.",
    r"\sin\s": 'Give `in` a list of one or more values: x in ["a", "b"].',
    r"[\u2018-\u201e]": 'Put text in straight quotes: "DE".',
    r"==\s*(True|False)\b|!=\s*(True|False)\b": "A boolean column is a condition by itself: x, or not x.",
    r"[0-9]\s*%": "Write a percentage as a fraction: 0.05, not 5%.",
    r"[0-9][,'\s][0-9]": "Write numbers with a decimal point and no commas or other separators: 1000.5.",
    r"[$€£¥]": "Leave out the currency sign.",
    r"\^": "Write a power with **.",
    r"[−–×÷]": "Type the operators as - * /.",
    r"(?<![\w.])0[0-9]": "Leave out a number's leading zeros.",
}
_TOO_DEEP = f"is nested more than {MAX_DEPTH} deep. Compute the cost as a column of the data."
_PLAIN_NAME = re.compile(r"[^\W\d][\w. ]*")
_LAST_NUMBER = re.compile(r"(?<!\w)[0-9]+$")


@dataclass(frozen=True)
class Formula:
    """A value that depends on the row. Two are equal if they differ only in spacing or constants' names."""

    term: Term
    text: str = field(compare=False)
    constants: Mapping[str, float] = field(compare=False)

    @classmethod
    def parse(cls, text: str, constants: Mapping[str, float] | None = None) -> "Formula":
        """Read `text`. A name is a constant if `constants` has it, and otherwise a column."""
        if len(text) > MAX_LENGTH:
            raise ConfigError(
                f"A formula has {len(text):,} characters and the limit is {MAX_LENGTH:,}. "
                "Compute the cost as a column of the data."
            )
        parser = _Parser(re.sub(r"[\r\n]+", " ", text).strip(), constants or {})
        return cls(parser.parse(), parser.text, parser.used)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the formula reads, sorted."""
        return tuple(sorted(columns_of(self.term)))

    def evaluate(self, columns: Mapping[str, Any]) -> np.ndarray | float:
        """Each row's value, from what `read_columns` gives: NaN where an input that matters is null."""
        with np.errstate(all="ignore"):
            return evaluate(self.term, columns)


class _Parser:
    """Turns Python's syntax tree into terms, and refuses whatever is not on the allow-list."""

    def __init__(self, text: str, constants: Mapping[str, float]) -> None:
        self.text = text
        self.constants = constants
        self.used: dict[str, float] = {}

    def parse(self) -> Term:
        if self.text.lower().lstrip("+-.") in ("nan", "inf", "infinity"):
            raise self.fault("is not a finite number. To rule an action out, give it a large cost.")
        try:
            root = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            if _PLAIN_NAME.fullmatch(self.text):
                return self.name(self.text)
            if isinstance(error, RecursionError | MemoryError) or "too many nested" in str(error):
                raise self.fault(_TOO_DEEP) from None
            raise self.fault(f"is not a number or a formula. {self.hint()}") from None
        if isinstance(root, ast.Attribute) and _PLAIN_NAME.fullmatch(self.text):
            return self.name(self.text)
        if b"#" in self.text.encode()[root.end_col_offset :]:
            raise self.fault('holds a #. If that is part of a column\'s name, write col("column name").')
        return self.term(root, depth=0)

    def term(self, node: ast.expr, depth: int) -> Term:
        if depth > MAX_DEPTH:
            raise self.fault(_TOO_DEEP)

        def terms(*nodes: ast.expr) -> list[Term]:
            return [self.term(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return self.finite(number)
            case ast.Name():
                # node.id is Unicode-normalised, and the data's column is not.
                return self.name(self.source(node))
            case ast.UnaryOp(op, operand) if type(op) in _UNARY:
                return self.call(_UNARY[type(op)], terms(operand))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return self.call(_ARITHMETIC[type(op)], terms(left, right))
            case ast.BoolOp(op, values):
                joint, parts = "and" if isinstance(op, ast.And) else "or", terms(*values)
                return self.call(joint + " (SQL)" * any(map(tests_null, parts)), parts)
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [right]) if items := self.items(node):
                symbol, joint = ("==", "or") if isinstance(op, ast.In) else ("!=", "and")
                tests = [self.call(symbol, self.sides([left, item], depth + 1)) for item in items]
                return tests[0] if isinstance(right, ast.Constant) else self.call(joint, tests)
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
                sides = self.sides([left, *others], depth + 1)
                return self.call(" ".join(_COMPARISONS[type(op)] for op in ops), sides)
            case ast.Call(ast.Name("col"), [ast.Constant(value=str() as column)], []):
                return Column(column)
            case ast.Call(ast.Name("min" | "max" | "coalesce" as function), [_, _, *_] as arguments, []):
                self.check_commas(arguments)
                return self.call(function, terms(*arguments))
            case ast.Call(ast.Name("abs" | "isnull" as function), [value], []):
                return self.call(function, terms(value))
            case ast.Call(ast.Name("where"), [condition, then, otherwise], []):
                return self.call("where", terms(condition, then, otherwise))
            case ast.Call(ast.Name(function)) if function in _USAGE:
                raise self.fault(f"calls {function} wrongly. Write {_USAGE[function]}.")
            case ast.Call(ast.Name(function)):
                meant = nearest(function, _USAGE)
                raise self.fault(f"calls the unknown function {function!r}.{meant} {_ALLOWED}")
        part = self.source(node)[:80]
        raise self.fault(f"is not a number or a formula: {part!r} is not allowed. {self.hint()}")

    def items(self, node: ast.Compare) -> list[ast.expr]:
        """What follows `in`, if that is a list. To Python, ("a") is none."""
        if isinstance(right := node.comparators[0], ast.List | ast.Tuple | ast.Set):
            return right.elts
        return [right] if isinstance(right, ast.Constant) and self.source(node).endswith(")") else []

    def sides(self, nodes: list[ast.expr], depth: int) -> list[Term]:
        """The sides of a comparison, which alone may be text."""
        sides = [self.side(node, depth) for node in nodes]
        for pair in pairwise(sides):
            if any(isinstance(side, str) for side in pair) and not any(map(is_raw, pair)):
                raise self.fault(
                    'compares text with what is not a column. Write a column as amount or col("loan amount").'
                )
        return sides

    def side(self, node: ast.expr, depth: int) -> Term:
        match node:
            case ast.Constant(value=str() as text):
                return text
            case ast.Call(ast.Name("coalesce"), [first, _, *_] as arguments, []) if depth <= MAX_DEPTH:
                self.check_commas(arguments)
                rest = [self.side(argument, depth + 1) for argument in arguments[1:]]
                return self.call("coalesce", [self.term(first, depth + 1), *rest])
        return self.term(node, depth)

    def check_commas(self, arguments: list[ast.expr]) -> None:
        """`min(x, 1,000)` and `max(x, 0,5)` would pass for calls with three arguments."""
        if len(arguments) < 3:
            return
        for left, right in pairwise(arguments):
            before, after = _LAST_NUMBER.search(self.source(left)), re.match("[0-9]+", self.source(right))
            if before and after and left.end_col_offset == right.col_offset - 1:
                raise self.fault(
                    f"is ambiguous at {before[0]},{after[0]}. Write numbers as 1000.5, and put a space "
                    "after a comma between arguments."
                )

    def name(self, name: str) -> Term:
        if name not in self.constants:
            return Column(name)
        self.used[name] = self.constants[name]
        return float(self.constants[name])

    def call(self, operation: str, arguments: list[Term]) -> Term:
        """Constant parts are worked out now, in floats, so a huge power is refused and takes no time."""
        numbers = [argument for argument in arguments if isinstance(argument, float)]
        if len(numbers) < len(arguments):
            return Call(operation, tuple(arguments))
        with np.errstate(all="ignore"):
            return self.finite(float(apply(operation, numbers)))

    def finite(self, number: float) -> float:
        if abs(number) <= sys.float_info.max:
            return float(number)
        raise self.fault("is not a finite number. Look for a division by zero or a huge power.")

    def source(self, node: ast.expr) -> str:
        return self.text.encode()[node.col_offset : node.end_col_offset].decode()

    def hint(self) -> str:
        return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, self.text)), _ALLOWED)

    def fault(self, reason: str) -> ConfigError:
        shown = self.text if len(self.text) <= 80 else self.text[:77] + "..."
        return ConfigError(f"{shown!r} {reason}")
