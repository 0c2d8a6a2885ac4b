"""A user's own classifier: built from `{class, params}`, and stored through skops."""

import io
import json
import re
import zipfile
from importlib import import_module, metadata
from inspect import signature
from typing import Any

from sklearn.base import is_classifier

from leastcost.config import LearnerClass
from leastcost.config.fields import keys_within
from leastcost.errors import ConfigError, StoreError, listed, nearest
from leastcost.learners.weighted_fit import Recoded, WeightedPipeline
from leastcost.serialization import Plain

# skops refuses a type unless it is named. These hold fitted numbers and run nothing when they are restored.
TRUSTED = re.compile(
    r"(sklearn|xgboost|lightgbm|catboost|imblearn)\.(?!externals|datasets|utils\._testing|dask|spark)[\w.]*\b_?[A-Z]\w*"
    r"|sklearn\.feature_selection\._univariate_selection\.f_classif"
    r"|collections\.(OrderedDict|defaultdict)|numpy\.dtype|numpy\.random\.[\w.]+"
)
# skops would store a class of ours under its module's path, which may change.
STORED_NAMES = {
    Recoded: ("leastcost.learners.routing", "Recoded"),
    WeightedPipeline: ("leastcost.learners.routing", "WeightedPipeline"),
}
_OURS = {(kind.__module__, kind.__name__): stored for kind, stored in STORED_NAMES.items()}
# Parameters through which an estimator would write files or reach other machines.
FORBIDDEN = re.compile(
    r"memory|callbacks|.*(file|filename|path)|save_\w+|snapshot_freq|fs|forced_splits"
    r"|(input|output)_(model|result)|model_(in|out)(put)?|machines?(_list)?|mlist|workers|nodes"
    r"|\w+_dir|allow_writing_files|(input|output)_borders|dictionaries|tokenizers"
)
# CatBoost otherwise prints each round, and writes its logs into the working folder.
QUIET = {"catboost": {"allow_writing_files": False, "logging_level": "Silent"}}


def build(spec: LearnerClass) -> Any:
    estimator = _construct(spec)
    if not is_classifier(estimator):
        raise ConfigError(f"`learner.class` {spec.class_!r} is not a classifier. Name a classifier's class.")
    return estimator


def _construct(spec: LearnerClass) -> Any:
    module, _, name = spec.class_.rpartition(".")
    try:
        imported = import_module(module)
        kind = getattr(imported, name, None)
    except ImportError as error:
        raise ConfigError(
            f"`learner.class` {spec.class_!r} cannot be imported: {error}. "
            "Check the spelling, or install its package."
        ) from error
    if not (isinstance(kind, type) and hasattr(kind, "__sklearn_tags__")):
        raise ConfigError(f"{module} has no estimator named {name!r}.{nearest(name, dir(imported))}")
    # At every depth, since a search sets the parameters that its grid names.
    if forbidden := [k for k in keys_within(spec.params) if FORBIDDEN.fullmatch(k.rpartition("__")[2])]:
        raise ConfigError(
            f"`learner.params` may not set {listed(forbidden)}, which reaches files or hosts. Remove it."
        )
    if isinstance(spec.params.get("class_weight"), dict):
        raise ConfigError(
            "`learner.params.class_weight` cannot name classes. "
            "Use `strategy: weights` with `weights: {class: weight}`."
        )
    params = {key: _value(value) for key, value in spec.params.items()}
    if quiet := QUIET.get(module.partition(".")[0]):
        params = {key: value for key, value in params.items() if key not in ("verbose", "silent")} | quiet
    for key, parameter in signature(kind).parameters.items():
        if isinstance(parameter.default, tuple) and isinstance(params.get(key), list):
            params[key] = tuple(params[key])
    try:
        return kind(**params)
    except TypeError as error:
        raise ConfigError(
            f"`learner.params` do not fit {spec.class_}: {error}. Correct the names."
        ) from error


def _value(value: Any) -> Any:
    if isinstance(value, dict) and "class" in value:
        return _construct(LearnerClass.model_validate(value))
    if isinstance(value, dict):
        return {key: _value(item) for key, item in value.items()}
    if isinstance(value, list):
        # YAML has no tuples, and scikit-learn wants them for the (name, estimator) entries of a list.
        return [tuple(item) if isinstance(item, list) else item for item in map(_value, value)]
    return value


def dump(fitted: Any) -> Plain:
    import skops.io

    raw = skops.io.dumps(fitted)
    if strangers := _untrusted(raw):
        raise ConfigError(
            f"The fitted learner holds {listed(strangers)}, which cannot be stored safely. "
            "Choose other `learner.params` or another learner."
        )
    return {"skops": _renamed(raw, _OURS), "scikit-learn": _release()}


def load(plain: Plain) -> Any:
    import skops.io

    if plain["scikit-learn"] != _release():
        raise StoreError(
            f"This version's learner was stored by scikit-learn {plain['scikit-learn']}, and {_release()} "
            f"is installed. Train a new version, or to go on deciding with this one, run: "
            f"pip install 'scikit-learn=={plain['scikit-learn']}.*' (under uv: uv pip install)."
        )
    raw = _renamed(plain["skops"], {stored: ours for ours, stored in _OURS.items()})
    if strangers := _untrusted(raw):
        raise StoreError(
            f"The stored learner holds {listed(strangers)}, which leastcost never stores. "
            "Roll back, or train a new version."
        )
    return skops.io.loads(raw, trusted=skops.io.get_untrusted_types(data=raw))


def _untrusted(raw: bytes) -> list[str]:
    import skops.io

    names = set(skops.io.get_untrusted_types(data=raw)) - set(map(".".join, _OURS))
    return sorted(name for name in names if not TRUSTED.fullmatch(name))


def _renamed(raw: bytes, names: dict[tuple[str, str], tuple[str, str]]) -> bytes:
    """A skops archive with these (module, class) names replaced."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        name = names.get((str(node.get("__module__")), str(node.get("__class__"))))
        return node | {"__module__": name[0], "__class__": name[1]} if name else node

    with zipfile.ZipFile(io.BytesIO(raw)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        new.writestr("schema.json", json.dumps(json.loads(old.read("schema.json"), object_hook=rename)))
        for member in sorted(set(old.namelist()) - {"schema.json"}):
            new.writestr(member, old.read(member))
    return buffer.getvalue()


def _release() -> str:
    return ".".join(metadata.version("scikit-learn").split(".")[:2])
