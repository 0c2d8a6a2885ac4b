import pickle

import numpy as np
import pytest
from samples import dataset, risky

from leastcost.io.location import Location
from leastcost.training.plan import Plan
from leastcost.training.selection import build
from leastcost.training.workspace import Handle


@pytest.mark.parametrize("strategy", ["plain", "weights"])
def test_a_handle_is_small_and_gives_back_its_value_in_any_process(tmp_path, strategy):
    frame, y = risky(5000)
    fit = build(dataset(frame, y), Plan(strategy, "logistic"))
    sent = pickle.dumps(Handle(Location.of(tmp_path), fit))
    back = pickle.loads(sent).load()
    assert len(sent) < 2000
    np.testing.assert_array_equal(back.prepared.weights, fit.prepared.weights)
    np.testing.assert_array_equal(back.model.probabilities(frame), fit.model.probabilities(frame))
