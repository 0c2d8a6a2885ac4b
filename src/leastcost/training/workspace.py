"""Typed handles to scratch files, so that tasks hand each other small objects and not arrays."""

import uuid
from dataclasses import replace
from typing import Any, Generic, TypeVar

import numpy as np

from leastcost.io.arrays import read_arrays, write_arrays
from leastcost.io.location import Location
from leastcost.model import Model
from leastcost.store import plain
from leastcost.training.dataset import Dataset, Past
from leastcost.training.fit import Prepared

T = TypeVar("T")


class Handle(Generic[T]):
    """A dataclass whose arrays and models wait in a folder of their own. `name` is for messages."""

    def __init__(self, workspace: Location, value: T, name: str = ""):
        self.name, self.workspace, self._folder = name, workspace, workspace / uuid.uuid4().hex
        fields: dict[str, Any] = vars(value)
        arrays = {key: part for key, part in fields.items() if isinstance(part, np.ndarray)}
        self._models = [key for key, part in fields.items() if isinstance(part, Model)]
        nested = [key for key, part in fields.items() if isinstance(part, Prepared | Past | Dataset)]
        self._inner = {key: Handle(workspace, fields[key]) for key in nested}
        self._rest = replace(value, **dict.fromkeys([*arrays, *self._models, *self._inner]))  # type: ignore[type-var]
        self._arrays = self._folder / "arrays.npz" if arrays else None
        if self._arrays:
            write_arrays(self._arrays, arrays)
        for key in self._models:
            plain.write(self._folder / key, fields[key].dump())

    def load(self) -> T:
        fields: dict[str, Any] = read_arrays(self._arrays) if self._arrays else {}
        fields |= {key: Model.load(plain.read(self._folder / key)) for key in self._models}
        fields |= {key: inner.load() for key, inner in self._inner.items()}
        return replace(self._rest, **fields)  # type: ignore[type-var]
