"""The store's HTML pages, and where a browser finds them: under `links`, or at a running `serve`."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel

from leastcost.config import Config
from leastcost.io.location import Location
from leastcost.store.manifest import VERSION_NAME
from leastcost.store.versions import Store

PAGE = re.compile(rf"versions/{VERSION_NAME}/report\.html|(monitoring|backtests)/[0-9a-f]+\.html")


class Served(BaseModel, frozen=True):
    """The addresses of a `serve`, for the other commands and the runs on its machine."""

    api: str
    pages: str

    @staticmethod
    def file(config: Config) -> Path:
        return (
            prefect_home()
            / "leastcost-served"
            / hashlib.sha256(os.fsencode(str(Store.of(config).location))).hexdigest()[:16]
        )

    @classmethod
    def find(cls, config: Config) -> "Served | None":
        with suppress(OSError, ValueError):
            return cls.model_validate_json(cls.file(config).read_bytes())
        return None


def prefect_home() -> Path:
    return Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()


def link(config: Config, page: str) -> str:
    """The address of the page at this place in the store, or nothing."""
    root = config.links or (served.pages if (served := Served.find(config)) else "")
    within = Location.of(page).path.removeprefix(Location.of(config.store).path)
    return root + quote(within) if root and page else ""
