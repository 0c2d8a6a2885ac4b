"""The learners that a config can name, and how a fitted one becomes plain data."""

from typing import Any

from leastcost.config import LearnerClass
from leastcost.errors import StoreError
from leastcost.learners import custom
from leastcost.learners.base import BuiltIn, Constant
from leastcost.learners.blend.learner import Blend
from leastcost.learners.logistic import Logistic
from leastcost.learners.trees.boosting import Boosting
from leastcost.learners.trees.forest import Forest
from leastcost.learners.trees.tree import Tree
from leastcost.learners.uplift.learner import Uplift
from leastcost.learners.weighted_fit import seeded
from leastcost.serialization import Plain

# The names are part of the store format.
LEARNERS: dict[str, type[BuiltIn]] = {
    "blend": Blend,
    "boosting": Boosting,
    "constant": Constant,
    "forest": Forest,
    "logistic": Logistic,
    "tree": Tree,
    "uplift": Uplift,
}


def make_learner(
    learner: str | LearnerClass, cardinalities: tuple[int, ...], seed: int, n_jobs: int | None
) -> Any:
    if isinstance(learner, str):
        return LEARNERS[learner](cardinalities=cardinalities, random_state=seed, n_jobs=n_jobs)
    return seeded(custom.build(learner), seed)


def dump_learner(fitted: Any) -> Plain:
    for name, kind in LEARNERS.items():
        if type(fitted) is kind:
            return {"name": name, "state": fitted.dump()}
    return {"name": "custom", "state": custom.dump(fitted)}


def load_learner(plain: Plain) -> Any:
    if plain["name"] == "custom":
        return custom.load(plain["state"])
    if plain["name"] not in LEARNERS:
        raise StoreError(f"This release does not know the learner {plain['name']!r}. Upgrade leastcost.")
    return LEARNERS[plain["name"]].load(plain["state"])
