"""The name of a Prefect notification block, checked without Prefect."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator


def _block_name(name: Any) -> str | None:
    if name in (None, "none", "None"):
        return None
    # The value is not shown, since it may be a webhook's URL.
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9-]{1,100}/[a-z0-9-]{1,100}", name):
        raise ValueError(
            "Expected a Prefect block as type/name in lower-case letters, digits and dashes, such as "
            "slack-webhook/risk. A URL belongs in the block; `prefect block ls` lists the saved ones."
        )
    return name


BlockName = Annotated[str | None, BeforeValidator(_block_name)]
