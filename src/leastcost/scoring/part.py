"""A run of a batch's rows: the unit of work for a worker, and of resuming after a kill."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from leastcost.costs.exploration import Chunk, Policy
from leastcost.data.location import Location
from leastcost.data.source import Source
from leastcost.errors import DataError
from leastcost.reference.profile import Profile
from leastcost.scoring.decider import Verdicts
from leastcost.scoring.output import Output, write_parquet
from leastcost.scoring.scorer import Scorer
from leastcost.scoring.summary import Tally

# A column of the draft alone. No column of the output has such a name.
OFFER = "leastcost: offer"


class Receipt(BaseModel, frozen=True):
    """Written after a part's decisions, so it says that they are finished."""

    tally: Tally = Tally()
    profile: Profile = Profile()

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(tally=self.tally + other.tally, profile=self.profile + other.profile)


@dataclass(frozen=True, repr=False)
class Part:
    """`profiled` is the share of its rows whose features are described for monitoring."""

    scorer: Scorer
    output: Output
    source: Source
    number: int
    first_row: int
    profiled: float

    def is_decided(self) -> bool:
        return self._receipt.exists() and self._decisions.exists()

    def receipt(self) -> Receipt:
        return Receipt.model_validate_json(self._receipt.read_bytes())

    def decide(self) -> None:
        """Writes each row's action of least risk. Where rows depend on others, `settle` has the last word."""
        decider, receipts = self.scorer.decider, []
        sampler = np.random.default_rng(self.number)

        def tables() -> Iterator[pa.Table]:
            for rows in self._rows():
                try:
                    verdicts = decider.judge(rows)
                    tally = self._tally(verdicts, decider.model.features.unseen(rows))
                except DataError as error:
                    raise DataError(f"In {self._files}: {error}") from error
                receipts.append(Receipt(tally=tally, profile=self._profile(rows, sampler)))
                ids = [rows[decider.id_column]] if decider.id_column else []
                offers = [verdicts.offers] if decider.needs_whole_batch else []
                yield pa.table([*ids, *decider.tabulate(verdicts).columns, *offers], schema=schema)

        schema = self._schema()
        schema = schema.append(pa.field(OFFER, pa.int64())) if decider.needs_whole_batch else schema
        self._write(self._decisions, schema, tables())
        self._receipt.write_bytes(sum(receipts, Receipt()).model_dump_json().encode())

    def chunks(self) -> Iterator[Chunk]:
        """What `decide` found."""
        decider = self.scorer.decider
        columns = [*decider.risk_columns, OFFER, *filter(None, [decider.id_output])]
        return map(self._chunk, Source.open(self._decisions).batches(columns))

    def settle(self, policy: Policy) -> Tally:
        """Writes the part again, with the actions that the whole batch's policy gives."""
        decider, tallies = self.scorer.decider, []
        schema = self._schema()

        def tables() -> Iterator[pa.Table]:
            first_row = self.first_row
            for table in Source.open(self._decisions).batches([*schema.names, OFFER]):
                chunk = self._chunk(table)
                probabilities = _matrix(table, [f"p_{name}" for name in decider.model.classes])
                problems = table["problem"].combine_chunks().cast(pa.string())
                choices = policy.decide(chunk, first_row)
                verdicts = Verdicts(
                    choices.actions, problems, probabilities, chunk.risks, chunk.offers, choices
                )
                first_row += len(table)
                tallies.append(self._tally(verdicts, {}))
                ids = [table[decider.id_output]] if decider.id_output else []
                yield pa.table([*ids, *decider.tabulate(verdicts).columns], schema=schema)

        self._write(self.output.part(self.number), schema, tables())
        return sum(tallies, Tally(unseen=self.receipt().tally.unseen))

    def _chunk(self, table: pa.Table) -> Chunk:
        decider = self.scorer.decider
        draws = decider.draws(table, decider.id_output)
        return Chunk(_matrix(table, decider.risk_columns), table[OFFER].to_numpy(), draws)

    @property
    def _decisions(self) -> Location:
        if self.scorer.decider.needs_whole_batch:
            return self.output.scratch / f"unsettled-{self.number}.parquet"
        return self.output.part(self.number)

    @property
    def _receipt(self) -> Location:
        return self.output.scratch / f"receipt-{self.number}.json"

    @property
    def _files(self) -> str:
        files = self.source.files
        return str(files[0].location) + (f" to {files[-1].location.name}" if len(files) > 1 else "")

    def _rows(self) -> Iterator[pa.Table]:
        if self.source.rows:
            decider = self.scorer.decider
            for table in self.source.batches(decider.columns):
                yield from decider.pieces(table)

    def _schema(self) -> pa.Schema:
        decider, given = self.scorer.decider, self.source.schema
        if decider.id_column is None:
            return decider.schema
        # Only a batch without rows can lack its id.
        type_ = given.field(decider.id_column).type if decider.id_column in given.names else pa.null()
        return decider.schema.insert(0, pa.field(decider.id_output, type_))

    def _write(self, file: Location, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        # Trying a dictionary on columns that never repeat would take longer than writing them.
        repeating = ["decision", "model_version", "problem"]
        write_parquet(file, schema, tables, use_dictionary=repeating)

    def _tally(self, verdicts: Verdicts, unseen: dict[str, int]) -> Tally:
        names, decided = self.scorer.decider.costs.actions, verdicts.actions >= 0
        counts = np.bincount(verdicts.actions + 1, minlength=len(names) + 1)[1:]
        causes = pc.value_counts(verdicts.problems.drop_null()).to_pylist()
        tally = Tally(
            rows=len(decided),
            actions=dict(zip(names, counts.tolist(), strict=True)),
            problems={cause["values"]: cause["counts"] for cause in causes},
            unseen=unseen,
        )
        if verdicts.risks is None:
            return tally
        constant = verdicts.risks.sum(axis=0, where=decided[:, None])
        money = {
            "expected_cost": float(verdicts.expected.sum(where=decided)),
            "constant_costs": dict(zip(names, constant.tolist(), strict=True)),
        }
        if chosen := verdicts.choices:
            money |= {"explored": int(chosen.explored.sum()), "spent": float(chosen.spent.sum())}
        return tally.model_copy(update=money)

    def _profile(self, rows: pa.Table, sampler: np.random.Generator) -> Profile:
        reference = self.scorer.reference
        chosen = sampler.choice(len(rows), sampler.binomial(len(rows), self.profiled), replace=False)
        if reference is None or not len(chosen):
            return Profile()
        return reference.profile(self.scorer.decider.model, rows.take(np.sort(chosen)))


def _matrix(table: pa.Table, columns: list[str]) -> np.ndarray:
    return np.array([table[name].to_numpy() for name in columns]).T
