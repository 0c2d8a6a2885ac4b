"""Speed and peak memory, each beside a peer in the same run. The tables go to docs/benchmarks/speed.md.

    uv run python benchmarks/speed.py [PART...]

Run it on Linux, on an idle machine. Each measurement has a process of its own.
"""

import argparse
import pkgutil

# Named, and not imported: `log` starts processes of an older release, which run this file again.
PARTS = {
    "logistic": "speed_metacost:logistic",
    "boosting": "speed_metacost:boosting",
    "general": "speed_metacost:general",
    "growth": "speed_metacost:growth",
    "scoring": "speed_scoring:scoring",
    "deciding": "speed_scoring:deciding",
    "row": "speed_scoring:one_row",
    "histories": "speed_raw:histories",
    "archive": "speed_raw:archive",
    "wide": "speed_raw:wide",
    "actions": "speed_actions:actions",
    "budget": "speed_actions:budget",
    "history": "speed_log:history",
    "log": "speed_log:overhead",
    "decide": "speed_log:decide",
    "starting": "speed_training:starting",
    "default": "speed_training:default",
    "large": "speed_training:large",
    "sampled": "speed_training:sampled",
}

if __name__ == "__main__":
    from suite import publish

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"out of: {', '.join(PARTS)}")
    for part in parser.parse_args().parts:
        table = pkgutil.resolve_name(PARTS[part])()
        publish("speed.md", part, table.set_index(table.columns[0]))
