"""NumPy arrays in scratch files."""

from typing import Any

import numpy as np

from leastcost.io.location import Location, reaching


def write_arrays(file: Location, arrays: dict[str, Any]) -> None:
    file.parent.make_folder()
    with reaching(file, "write"), file.fs.open_output_stream(file.path) as stream:
        np.savez(stream, **arrays)


def read_arrays(file: Location) -> dict[str, np.ndarray]:
    with reaching(file, "read"), file.fs.open_input_file(file.path) as stream, np.load(stream) as archive:
        return dict(archive)
