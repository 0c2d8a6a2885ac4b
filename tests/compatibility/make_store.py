"""Writes the archive for today's store format, from generated data. It never replaces one.

    uv run python tests/compatibility/make_store.py NEW_FOLDER

The folder's path ends up in the manifests, so choose one that says nothing about you.
"""

import json
import shutil
import sys
from pathlib import Path

from leastcost import demo
from leastcost.flows import score, train
from leastcost.store.manifest import FORMAT

CONFIG = {
    "name": "loans",
    "data": {"path": "loans.parquet", "label": "defaulted", "id": "loan_id", "exclude": ["customer_id"]},
    "costs": {"approve": {"no": 0, "yes": "0.75 * amount"}, "decline": {"no": "0.1 * amount", "yes": 0}},
}
VERSIONS = [
    {"strategy": "plain", "learner": "blend"},
    {"strategy": "weights", "learner": "boosting"},
    {"strategy": "metacost", "learner": "logistic"},
    {"strategy": "weights", "learner": "tree", "decide": "predict"},
    {"strategy": "plain", "learner": "forest", "select": "linear_svc"},
]

if __name__ == "__main__":
    folder, archive = Path(sys.argv[1]), Path(__file__).with_name(f"format-{FORMAT}.tar.xz")
    if archive.exists():
        sys.exit(f"{archive} was released, and stays as it is.")
    folder.mkdir(parents=True)
    demo.loans(300).to_parquet(folder / "loans.parquet")
    demo.loans(100, seed=1, first_id=300).to_parquet(folder / "batch.parquet")
    config = folder / "loans.yaml"
    for keys in VERSIONS:
        config.write_text(json.dumps(CONFIG | keys))
        version = train(str(config)).version
        score(str(config), str(folder / "batch.parquet"), str(folder / "decisions" / version), version)
    config.write_text(json.dumps(CONFIG))
    shutil.rmtree(folder / "store/loans/work")
    shutil.make_archive(str(archive).removesuffix(".tar.xz"), "xztar", folder)
