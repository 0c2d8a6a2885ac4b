"""Which rows of a file are trained on, and with which outcome."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from leastcost.io.parquet import DataFile

LEFT_OUT, AS_STORED, FIRST_OUTCOME = 0, 1, 2


@dataclass(frozen=True, repr=False, slots=True)
class KeptRows:
    """A code for each row of a run of row groups. Packed, a million rows take 150 kB or so."""

    file: DataFile
    rows: int
    packed: bytes

    @classmethod
    def of(cls, file: DataFile, codes: np.ndarray) -> Self:
        return cls(file, int(np.count_nonzero(codes)), zlib.compress(codes.astype("<i2").tobytes(), 1))

    def codes(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.packed), "<i2").copy()

    def batches(self, schema: pa.Schema) -> Iterator[tuple[pa.Table, np.ndarray]]:
        """The rows that are kept, and their codes."""
        codes, start = self.codes(), 0
        for table in self.file.batches(schema):
            own, start = codes[start : start + len(table)], start + len(table)
            kept = own != LEFT_OUT
            if kept.any():
                yield table if kept.all() else table.filter(kept), own[kept]

    def split(self, rows: int) -> list["KeptRows"]:
        """As `DataFile.split`, less the runs of which nothing is kept."""
        files = self.file.split(rows)
        codes = np.split(self.codes(), np.cumsum([file.rows for file in files])[:-1])
        return [KeptRows.of(file, own) for file, own in zip(files, codes, strict=True) if own.any()]
