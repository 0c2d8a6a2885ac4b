"""The `leastcost` command as a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

PROGRAMS = Path(sys.executable).parent


@contextmanager
def started(line, folder, **variables):
    """The process leads a group of its own, like a shell's job. A variable that is None is unset."""
    env = {name: value for name, value in (os.environ | variables).items() if value is not None}
    program, *arguments = line.split()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "process_group": 0}
    with subprocess.Popen([PROGRAMS / program, *arguments], cwd=folder, env=env, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                for member in still_running(family):
                    member.kill()


def read_until(process, text):
    said = []
    for line in process.stdout:
        said.append(line)
        if text in line:
            return line
    raise AssertionError(f"it ended without saying {text!r}:\n{''.join(said)}")


def still_running(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
