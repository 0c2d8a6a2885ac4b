"""The store of one model: its versions, and which of them is current."""

import re
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from leastcost.errors import ConfigError, LeastcostWarning, StoreError, can_pass, listed
from leastcost.io import locks
from leastcost.io.location import Location
from leastcost.store import plain
from leastcost.store.manifest import MANIFEST, VERSION_NAME, Provenance
from leastcost.store.promotions import PromotionEntry, PromotionLog, succession
from leastcost.store.version import REMEDY, Content, Version

if TYPE_CHECKING:
    from leastcost.config import Config
    from leastcost.model import Model


@dataclass(frozen=True)
class Store:
    location: Location

    @classmethod
    def of(cls, config: "Config") -> "Store":
        return cls(Location.of(config.store) / config.name)

    @property
    def work(self) -> Location:
        """Scratch files and caches. It can be deleted whenever nothing is running."""
        return self.location / "work"

    @property
    def frames(self) -> Location:
        """Where a frame lies while a run reads it."""
        return self.work / "frames"

    @property
    def decisions(self) -> Location:
        """For the decisions of frames that are given no output."""
        return self.location.parent / "_decisions" / self.location.name

    def lock(self) -> AbstractContextManager[None]:
        """Held for a whole training. Reading, adding and promoting are safe without it."""
        return locks.lock(self.location / ".lock", f"another training of {self.location.name}")

    def names(self) -> list[str]:
        """Of every version that has a manifest, oldest first."""
        return sorted(filter(self.holds, self._folders()), key=lambda name: int(name[1:]))

    def holds(self, name: str) -> bool:
        """False for a version that was pruned. A damaged one is still held, and `find` names its damage."""
        return bool(re.fullmatch(VERSION_NAME, name)) and (self._versions / name / MANIFEST).exists()

    def listing(self) -> tuple[list[Version], dict[str, str]]:
        """The versions that open, oldest first, and why the manifest of each other one cannot be read."""
        versions, damaged = [], {}
        for name in self.names():
            try:
                versions.append(Version.open(self._versions / name))
            except StoreError as error:
                if can_pass(error):
                    raise
                damaged[name] = str(error)
        return versions, damaged

    def versions(self) -> list[Version]:
        """Those that open. The others are left out with a warning."""
        versions, damaged = self.listing()
        for name, cause in damaged.items():
            warnings.warn(f"Version {name} is left out. {cause}", LeastcostWarning, stacklevel=2)
        return versions

    def current(self) -> Version | None:
        name = self.current_name()
        if name and not self.holds(name):
            raise StoreError(f"The current version, {name}, is gone from {self.location}. {REMEDY}")
        return Version.open(self._versions / name) if name else None

    def current_name(self) -> str | None:
        """Known from the promotions alone, so also when that version is damaged."""
        latest = self._log.latest()
        return latest.version if latest else None

    def previous_name(self) -> str | None:
        """The version that a rollback would return to."""
        return next(filter(self.holds, reversed(succession(self.history())[:-1])), None)

    def find(self, name: str | None = None) -> Version:
        """The named version, or else the current one."""
        if name and self.holds(name):
            return Version.open(self._versions / name)
        if not name and (current := self.current()):
            return current
        names = listed(reversed(self.names()))
        if not names:
            raise ConfigError(f"There is no model in {self.location} yet. Run `leastcost train` first.")
        if name:
            raise ConfigError(f"There is no version {listed([name])} in {self.location}. Use one of {names}.")
        raise ConfigError(f"No version in {self.location} is current. Promote one of {names}.")

    def add(self, model: "Model", files: Mapping[str, Content], record: Provenance) -> Version:
        """Stores a new version, which is not current until it is promoted."""
        contents = {**files, **plain.to_files(model.dump())}
        folder = self._claim()
        try:
            return Version.write(folder, contents, record)
        except BaseException:
            with suppress(StoreError):
                if not (folder / MANIFEST).exists():
                    folder.delete()
            raise

    def promote(self, name: str, reason: str) -> Version:
        """Makes a version current, unless it is damaged."""
        version = self.find(name)
        version.verify()
        if self.current_name() != version.name:
            self._log.append("promote", version.name, reason)
        return version

    def rollback(self, name: str | None = None) -> Version:
        """Returns to a version that was current before. Without a name, each call goes one further back."""
        history, name = self.history(), name or self.previous_name()
        line = succession(history)
        if name is None:
            raise ConfigError(
                f"There is no earlier version in {self.location} to roll back to. "
                "See `leastcost models list`, and choose one with `leastcost models promote`."
            )
        version = self.find(name)
        if all(promotion.version != name for promotion in history):
            raise ConfigError(f"{name} has never been current. Use `leastcost models promote` for it.")
        version.verify()
        if name != line[-1]:
            self._log.append("rollback", name, f"Rolled back from {line[-1]}.")
        return version

    def delete(self, name: str) -> None:
        """Without its manifest a folder is no version, so a kill leaves none that is half there."""
        locks.confirm(self.location)
        (self._versions / name / MANIFEST).delete()

    def clear_remains(self) -> None:
        """Under the lock: the folders of versions that were deleted, or never finished."""
        names = self.names()
        for name in set(self._folders()) - set(names):
            if names and int(name[1:]) < int(names[-1][1:]):
                (self._versions / name).delete()

    def history(self) -> list[PromotionEntry]:
        """Every promotion and rollback, oldest first."""
        return self._log.read()

    @property
    def _versions(self) -> Location:
        return self.location / "versions"

    @property
    def _log(self) -> PromotionLog:
        return PromotionLog(self.location / "promotions")

    def _folders(self) -> list[str]:
        return [child.name for child in self._versions.children() if re.fullmatch(VERSION_NAME, child.name)]

    def _claim(self) -> Location:
        # Decisions name their version, so the name of a deleted one that was current is not used again.
        used = self._folders() + [promotion.version for promotion in self.history()]
        number = 1 + max((int(name[1:]) for name in used), default=0)
        while not locks.claim(self._versions / f"v{number}"):
            number += 1
        return self._versions / f"v{number}"
