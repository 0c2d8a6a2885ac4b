import pytest
from lender import Lender, loans

from leastcost.monitoring.run import sole_run


class Watcher(Lender):
    def decide(self, frame, name="day"):
        self.score(self.write(f"in/{name}.parquet", frame), f"out/{name}")
        return self.read(f"out/{name}")

    def monitor(self, decisions="out", labels=None, **keys):
        path = "" if labels is None else str(self.write("labels.parquet", labels))
        return self.monitor_paths(str(self.folder / decisions), path, **keys)

    def monitor_paths(self, decisions="", labels="", **keys):
        with sole_run(self.configure(**keys), decisions, labels) as watch:
            result = watch.examine()
            watch.remember()
        self.ledger = watch.ledger
        return result

    def examine(self, frame, labels=None, **keys):
        """Scores one batch and monitors it."""
        self.configure(**keys)
        self.decide(frame)
        return self.monitor("out/day", labels, **keys).batches[0]


@pytest.fixture
def untrained(tmp_path):
    return Watcher(tmp_path)


@pytest.fixture
def watcher(untrained):
    untrained.train(loans(4000, seed=0))
    return untrained
