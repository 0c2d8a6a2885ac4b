"""The `mlflow` section."""

from pydantic import Field, ValidationInfo, field_validator

from leastcost.config.fields import URI, Address, Section, Text, absolute

SQLITE = "sqlite:///"


class MlflowConfig(Section):
    """A tracking server or its database. The experiment is by default the model's name."""

    uri: Address = Field(repr=False)
    experiment: Text | None = None

    @field_validator("uri")
    @classmethod
    def _from_the_configs_folder(cls, uri: str, info: ValidationInfo) -> str:
        if uri.startswith(("databricks-uc", "uc:")):
            raise ValueError("Unity Catalog is not supported. Give a tracking server, or `databricks`.")
        lacks_slashes = uri.startswith("sqlite:") and not uri.startswith(SQLITE)
        if lacks_slashes or not (URI.match(uri) or uri.startswith("databricks")):
            raise ValueError("Expected a server's URL, or a file after `sqlite:` and three slashes.")
        return SQLITE + absolute(uri.removeprefix(SQLITE), info) if uri.startswith(SQLITE) else uri
