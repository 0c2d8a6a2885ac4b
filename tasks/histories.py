"""The entities, shared among Dask's workers."""

from leastcost.config import Config
from leastcost.histories.columns import Shard, Share, one_by_one
from leastcost.tasks.runtime import spread, step


@step("work out histories ({position})", retry=True)
def work_out(shard: Shard, position: str) -> None:
    shard.work()


def share_shards(config: Config) -> Share:
    if config.dask is None:
        return one_by_one
    return lambda shards: spread(
        config, work_out, [(s, f"{n} of {len(shards)}") for n, s in enumerate(shards, 1)]
    )
