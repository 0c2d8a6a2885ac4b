from types import SimpleNamespace

import pytest
from lender import Lender

from leastcost.io.location import Location
from leastcost.scoring.records import find_input


@pytest.mark.parametrize(("bucket", "credentials"), [("risk", ("key", "secret")), ("other", None)])
def test_a_recorded_input_borrows_the_credentials_of_its_own_bucket(tmp_path, bucket, credentials):
    config = Lender(tmp_path).configure(score={"input": "s3://key:secret@risk/in", "output": "out"})
    summary = SimpleNamespace(input=f"s3://{bucket}/in/day.parquet", output=str(tmp_path))
    found = find_input(Location.of(tmp_path), summary, config)
    assert (str(found), found.cloud.credentials) == (summary.input, credentials)
