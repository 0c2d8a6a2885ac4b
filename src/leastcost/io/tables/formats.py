"""Which kind of table a place is, if any."""

from leastcost.io.clouds import CATALOG
from leastcost.io.commit_logs import DELTA_LOG, iceberg_versions
from leastcost.io.location import Location
from leastcost.io.tables.delta import read_delta
from leastcost.io.tables.iceberg import read_iceberg
from leastcost.io.tables.snapshot import Snapshot


def read_table(place: Location) -> Snapshot | None:
    """The table's newest snapshot, or None if the place is no table."""
    if (place.cloud and place.cloud.scheme == CATALOG) or place.name.endswith(".metadata.json"):
        return read_iceberg(place)
    if place.name.endswith(".parquet") and not place.is_folder():
        return None
    if (place / DELTA_LOG).exists():
        return read_delta(place)
    return read_iceberg(place) if iceberg_versions(place) else None
