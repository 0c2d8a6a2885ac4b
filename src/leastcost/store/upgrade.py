"""Reads the versions of every released format in today's shape. No other code allows for an older one.

A file is told by the keys that it lacks. Each is filled with the value that does what that release did.
"""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from leastcost.columns.identity import row_keys, spelled_keys
from leastcost.columns.values import Frame, select
from leastcost.io.location import Location
from leastcost.io.records import read_record
from leastcost.reference.profile import Paired, Profile, Reference
from leastcost.store.manifest import Manifest

if TYPE_CHECKING:
    from leastcost.model import Model

# The config keys that the first release did not have, with their defaults.
LATER_SETTINGS: dict[str, Any] = {
    **dict.fromkeys(["reveals", "monotone", "notify", "mlflow", "budget", "links"]),
    "recency": "auto",
    "explore": 0.0,
    "capacity_per": "batch",
    "decisions": {"keep": [], "reasons": 0, "rank": False},
    "monitor": {"maturity": None},
    "data": dict.fromkeys(["outcomes", "maturity", "window", "where", "propensity", "incumbent"])
    | {"segments": [], "outcome_time": None, "default_label": None, "types": {}, "missing": {}}
    | {"entities": [], "tables": {}, "action": None},
}
_PREDICTOR = {
    "view": {"trend": False, "bounds": None, "statistics": None},
    "stand_ins": {"columns": [], "codes": np.zeros((0, 0))},
    "margin_scale": 1.0,
}
_BOOSTER: dict[str, Any] = {"statistics": {"columns": [], "tables": []}}
_EVALUATION: dict[str, Any] = {
    "recency": "",
    "capacity_per": "batch",
    "monotone": None,
    "segments": [],
    "suspect": "",
    "overrides": [],
    "histories": None,
    "effects": None,
    "budget": None,
}


class _AnyManifest(Manifest, frozen=True):
    seen_all: bool | None = None  # type: ignore[assignment]
    snapshots: dict[str, str] = {}  # noqa: RUF012
    overridden: dict[str, Any] = {}  # noqa: RUF012
    logged: int = 0


def manifest(file: Location, remedy: str) -> Manifest:
    stored = read_record(file, _AnyManifest, remedy)
    filled: dict[str, Any] = {"config": _filled(stored.config, LATER_SETTINGS)}
    if stored.seen_all is None:
        # Format 1 kept the keys of its sample alone, which are those of all rows if it left none out.
        filled["seen_all"] = stored.rows >= 0.98 * sum(stored.class_counts.values())
    return Manifest(**dict(stored) | filled)


def model(plain: dict[str, Any]) -> dict[str, Any]:
    for column in plain["features"]["columns"]:
        _filled(column, {"fence": None})
    learner = plain["predictor"]["classifier"]
    if learner["name"] == "boosting":
        _filled(learner["state"], _BOOSTER)
    elif learner["name"] == "blend":
        for member in _filled(learner["state"], {"pairs": []})["members"]:
            _filled(member, {"width": None, "model": _BOOSTER if member["kind"] == "boosted" else {}})
    return _filled(plain, {"predictor": _PREDICTOR, "features": {"histories": None, "clock": None}})


def evaluation(stored: bytes) -> dict[str, Any]:
    return _filled(json.loads(stored), _EVALUATION)


def reference(stored: bytes) -> Reference:
    if "sample" in (fields := json.loads(stored)):
        return Reference.model_validate(fields)
    for histogram in fields["features"]:
        _filled(histogram, {"category": False, "usually_unseen": 0})
    refit: dict[str, Any] = {"actions": {}, "expected_cost": None, "estimates": {}}
    return _MatrixReference.model_validate(fields | {"labelled": 1, "sample": None, "refit": refit})


def trained_keys(rows: Frame, id_column: str | None, columns: Iterable[str]) -> list[np.ndarray]:
    """The keys that a version may know rows by. Formats 1 to 4 took an id as spelled, with no time."""
    spelled = [spelled_keys(select(rows, [id_column])[id_column])] if id_column else []
    return [row_keys(rows, id_column, columns), *spelled]


def hashed_settings(settings: dict[str, Any], later: Mapping[str, Any] = LATER_SETTINGS) -> dict[str, Any]:
    """A config's dump less the later keys that it does not use, so that stored hashes of it still match."""
    return {
        key: hashed_settings(value, later[key]) if isinstance(later.get(key), dict) else value
        for key, value in settings.items()
        if (key, value) not in later.items()
    }


class _MatrixReference(Reference, frozen=True):
    """Format 1 kept no rows, and binned the columns of the feature matrix instead of the input's."""

    def profile(self, model: "Model", rows: Frame) -> Profile:
        columns = zip(self.features, model.features.transform(rows).T, strict=True)
        return Profile(rows=len(rows), counts=[each.count(each.bins(x)).tolist() for each, x in columns])

    def beside(self, profile: Profile, unseen: Mapping[str, float]) -> Paired:
        # It counted each value in its own frequency, which no batch can match.
        frequencies = {each.column: f"{each.column} (frequency)" for each in self.features}
        counted = {each.column for each in self.features if each.name == frequencies[each.column]}
        pairs = {}
        for at, (histogram, shares) in super().beside(profile, unseen).items():
            if histogram.name != frequencies[histogram.column]:
                # Without a frequency, new categories were binned as nulls. They get a last bin of their own.
                new = 0 if histogram.column in counted else min(unseen.get(histogram.column, 0), shares[-1])
                widened = histogram.model_copy(update={"shares": [*histogram.shares, 0]})
                pairs[at] = widened, np.array([*shares[:-1], shares[-1] - new, new])
        return pairs


def _filled(stored: dict[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Gives `stored` the keys that it lacks, in place and at every depth."""
    for key, default in defaults.items():
        value = stored.setdefault(key, {} if isinstance(default, dict) else default)
        if isinstance(value, dict) and isinstance(default, dict):
            _filled(value, default)
    return stored
