"""The memory that a process may use. In a container, that is less than the host has."""

import os
from pathlib import Path

# Where a container sees its own limit, under cgroup v2 and v1.
LIMIT_FILES = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
# The rest is for Prefect's server, which may share the container.
USABLE_SHARE = 0.8


def usable_memory() -> int:
    limits = (file.read_text().strip() for file in LIMIT_FILES if file.exists())
    host = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(USABLE_SHARE * min([host, *map(int, filter(str.isdigit, limits))]))
