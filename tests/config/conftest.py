import pytest

from leastcost import ConfigError
from leastcost.config import load_config

REQUIRED = {
    "name": "name: loans\n",
    "data": "data: {path: loans.parquet, label: bad}\n",
    "costs": "costs:\n  approve: {no: 0, yes: 10}\n  decline: {no: 1, yes: 0}\n",
}


@pytest.fixture
def load(tmp_path):
    """Loads the text, followed by whichever required keys it lacks."""

    def load(text="", overrides=None):
        rest = "".join(lines for key, lines in REQUIRED.items() if f"\n{key}:" not in f"\n{text}")
        (tmp_path / "model.yaml").write_text(f"{text}\n{rest}", encoding="utf-8")
        return load_config(tmp_path / "model.yaml", overrides)

    return load


@pytest.fixture
def refusal(load):
    def refusal(text="", overrides=None):
        with pytest.raises(ConfigError) as caught:
            load(text, overrides)
        return str(caught.value)

    return refusal
