"""From a file to a `Config`, or to one message that names the file, the line, the key and the remedy."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from leastcost.config.document import MAX_BYTES, BadLine, Document, Keys, document_of, parse_document
from leastcost.config.fields import URI, BadKey
from leastcost.config.schema import NO_PATH
from leastcost.config.validation import Config
from leastcost.costs.names import class_name
from leastcost.errors import ConfigError, nearest

_MOST_FAULTS = 5
# Pydantic's words for these are about Python, not YAML.
_EXPECTED = {
    "missing": "This key is required.",
    "dict_type": "Expected `key: value` pairs.",
    "tuple_type": "Expected a list, such as [a, b].",
    "string_type": "Expected text. Put it in quotes.",
    "string_too_short": "Expected text, and this is empty.",
    "float_type": "Expected a number.",
    "int_type": "Expected a whole number.",
    "int_from_float": "Expected a whole number.",
    "bool_type": "Expected true or false.",
    "bool_parsing": "Expected true or false.",
}
_UNION_TAG = re.compile(r"<(name|class|column|per class|table|list)>|\[key\]")


ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read and check a config. `overrides` is merged in first, key by key at every depth.

    Relative locations, those in `overrides` too, start from a file's folder, or else the working one.
    """
    if not isinstance(source, str | os.PathLike | Mapping):
        raise ConfigError(
            f"A config is a path or a mapping, not a {type(source).__name__}. Give one of those."
        )
    if isinstance(source, str) and URI.match(source):
        raise ConfigError("A config must be a local file, not a URI. Copy it to this machine.")
    path, overrides = Path("The config" if isinstance(source, Mapping) else source), overrides or {}
    try:
        document = document_of(source) if isinstance(source, Mapping) else parse_document(_read(path))
        values = _merge(_without_stale_keys(document.values, overrides), overrides)
        if isinstance(source, Mapping) and isinstance(data := values.get("data"), dict):
            if data.get("entities") and "path" not in document.values["data"]:
                raise ConfigError(
                    "`data.entities` needs `data.path`, since scoring reads their past from there. "
                    "Save the rows as Parquet, and name that place."
                )
            # Its rows may come as a frame.
            data.setdefault("path", NO_PATH)
        config = Config.model_validate(values, context={"folder": path.absolute().parent})
    except BadLine as error:
        faults = [_located(path, error.line, str(error))]
    except ValidationError as error:
        faults = [_explain(fault, path, document, overrides) for fault in error.errors()[:_MOST_FAULTS]]
    else:
        _check_overridden_constants(config, document, path)
        return config
    # Raised out here so that the error it replaces, which may hold credentials, is not chained to it.
    raise ConfigError(re.sub(r"://[^\s']+", "://...", "\n".join(faults)))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if content.startswith(b"PAR1"):
            raise BadLine("This is Parquet data, not a config. `leastcost init` writes a config for it.")
        if len(content) > MAX_BYTES:
            raise BadLine("The file is over the limit of 1 MB for a config. Is it the data?")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise BadLine(f"Cannot read the config: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadLine("The config is not UTF-8 text. Save it as UTF-8.", line) from None


def _without_stale_keys(values: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A run that tries another strategy leaves the file's weights behind."""
    strategy = overrides.get("strategy")
    if strategy not in (None, "auto", "weights", values.get("strategy")):
        return {key: value for key, value in values.items() if key != "weights"}
    return values


def _merge(values: Any, overrides: Any) -> Any:
    if not isinstance(overrides, Mapping):
        return overrides
    merged = dict(values) if isinstance(values, Mapping) else {}
    for key, value in overrides.items():
        name = key if isinstance(key, str) else class_name(key)
        merged[name] = _merge(merged.get(name), value)
    return merged


def _check_overridden_constants(config: Config, document: Document, path: Path) -> None:
    """A misspelled override would leave the old price in force without a word."""
    written = document.values.get("constants")
    known = {*(written if isinstance(written, dict) else ()), *config.cost_table().constants}
    if condition := config.condition():
        known |= set(condition.constants)
    known |= {name for formula in config.spend_formulas() for name in formula.constants}
    for name in config.constants:
        if name not in known:
            raise ConfigError(f"{path}: No cost uses the overridden constant {name!r}.{nearest(name, known)}")


def _explain(fault: Any, path: Path, document: Document, overrides: Mapping[str, Any]) -> str:
    keys: Keys = tuple(key for key in fault["loc"] if not _UNION_TAG.fullmatch(str(key)))
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, BadKey):
        keys += cause.keys
    if cause is not None:
        message = str(cause)
    elif fault["type"] == "literal_error":
        choices, given = fault["ctx"]["expected"], str(fault["input"])[:80]
        message = f"Expected {choices}, not {given!r}.{nearest(given, re.findall(r'[a-z_]{3,}', choices))}"
    else:
        message = _EXPECTED.get(fault["type"], fault["msg"].replace("Input should", "This should") + ".")
    where = ".".join(_shown(key) for key in keys)
    if _overridden(keys, overrides):
        return f"{path}: {where} (overridden for this run): {message}"
    written = (keys[:length] for length in range(len(keys), 0, -1))
    line = next((document.lines[key] for key in written if key in document.lines), None)
    return _located(path, line, f"{where}: {message}" if where else message)


def _shown(key: str | int) -> str:
    """A key, in quotes if it has spaces at its ends or characters that cannot be seen."""
    text = str(key)[:80]
    return text if text.isprintable() and text == text.strip() else repr(text)


def _overridden(keys: Keys, overrides: Any) -> bool:
    for key in keys:
        if not isinstance(overrides, Mapping):
            return True
        if key not in overrides:
            return False
        overrides = overrides[key]
    return bool(keys)


def _located(path: Path, line: int | None, message: str) -> str:
    return f"{path}, line {line}: {message}" if line else f"{path}: {message}"
