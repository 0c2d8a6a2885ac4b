"""S3, Google Cloud Storage and Azure: their URIs, their variables, and pyarrow's file system for each."""

import os
import re
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from pyarrow import fs as arrow_fs

from leastcost.errors import ConfigError, listed

CATALOG = "iceberg"
ALIASES = {"s3a": "s3", "gcs": "gs", "abfs": "az", "abfss": "az"}
OPTIONS = {"s3": ("endpoint_override", "region", "scheme"), "gs": (), "az": ("account",), CATALOG: ()}
REMEDIES = {
    "s3": "Check the bucket, the credentials, AWS_REGION and AWS_ENDPOINT_URL.",
    "gs": "Check the bucket and GOOGLE_APPLICATION_CREDENTIALS.",
    "az": "Check the container, the account and its credentials.",
    CATALOG: "Check the table's name, and the catalog's settings in .pyiceberg.yaml.",
}
VARIABLES = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_HOST")

# A secret may hold a slash and a key may hold a glob's "?", so a general URL parser would misread both.
_URI = re.compile(
    r"(?:(?P<key>[^/:@]*):(?P<secret>[^@]*)@)?(?P<path>.*?)(?:\?(?P<query>\w+=[^?]*))?", re.DOTALL
)
_AZURE_HOST = re.compile(r"^([\w$-]+)@(\w+)\.(?:dfs|blob)\.core\.windows\.net")


@dataclass(frozen=True)
class Cloud:
    """All of a URI but its path."""

    scheme: str
    options: tuple[tuple[str, str], ...] = ()
    credentials: tuple[str, str] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, scheme: str, text: str) -> tuple["Cloud", str]:
        """`text` follows the "://". Also gives its "bucket/key", where a doubled slash counts as one."""
        scheme, parts = ALIASES.get(scheme, scheme), _URI.fullmatch(text)
        assert parts is not None  # Every group is optional.
        path, options = re.sub("/+", "/", parts["path"]).rstrip("/"), dict(parse_qsl(parts["query"] or ""))
        if scheme == "az" and (host := _AZURE_HOST.match(path)):
            path, options["account"] = host[1] + path[host.end() :], host[2]
        if not re.match(r"[\w.$-]+(/|$)", path):
            raise ConfigError(
                f"This URI needs a bucket, as in {scheme}://bucket/folder. Percent-encode any secret in it."
            )
        if unknown := options.keys() - OPTIONS[scheme]:
            remedy = f"Use only {listed(OPTIONS[scheme])}." if OPTIONS[scheme] else "Remove it."
            raise ConfigError(f"{scheme}://{path} has the option {listed(sorted(unknown))}. {remedy}")
        if options.get("scheme", "http").lower() not in ("http", "https") or "/" in options.get("region", ""):
            raise ConfigError(
                f"The options of {scheme}://{path} are not valid. The whole path goes before the `?`, and "
                "`scheme` is http or https."
            )
        if parts["key"] and scheme != "s3":
            raise ConfigError(f"{scheme}://{path} takes its credentials from the environment, not the URI.")
        credentials = (unquote(parts["key"]), unquote(parts["secret"])) if parts["key"] else None
        return cls(scheme, tuple(sorted(options.items())), credentials), path

    def uri(self, path: str) -> str:
        return f"{self.scheme}://{path}" + (f"?{urlencode(self.options)}" if self.options else "")

    @property
    def fs(self) -> arrow_fs.FileSystem:
        variables = tuple(item for item in os.environ.items() if item[0].startswith(VARIABLES))
        return _connect(self, self.credentials, variables)

    def settings(self) -> dict[str, str]:
        """From the URI and the environment, under the names that deltalake's `storage_options` have."""
        env, options = os.environ.get, dict(self.options)
        found: dict[str, str | None] = {}
        if self.scheme == "s3":
            key, secret = self.credentials or (None, None)
            by_variable = env("AWS_ENDPOINT_URL_S3") or env("AWS_ENDPOINT_URL")
            endpoint = options.get("endpoint_override") or by_variable
            if endpoint and "://" not in endpoint:
                endpoint = f"{options.get('scheme', 'https')}://{endpoint}"
            found = {"aws_access_key_id": key, "aws_secret_access_key": secret, "endpoint": endpoint}
            found["region"] = options.get("region")
        elif self.scheme == "gs" and (host := env("STORAGE_EMULATOR_HOST")):
            found = {"google_base_url": host if "://" in host else f"http://{host}", "skip_signature": "true"}
        elif self.scheme == "az":
            found = _azure(options.get("account"))
        return {name: value for name, value in found.items() if value}


def is_cloud_fault(error: Exception) -> bool:
    """pyarrow raises these under several classes, and only their text tells."""
    return bool(re.search(r"AWS Error|Azure Error|google::cloud", str(error)))


def _azure(account: str | None) -> dict[str, str | None]:
    env = os.environ.get
    given = dict(part.partition("=")[::2] for part in env("AZURE_STORAGE_CONNECTION_STRING", "").split(";"))
    url = urlsplit(given.get("BlobEndpoint", ""))
    # An emulator has the account in its path, and Azure in its host.
    theirs = given.get("AccountName") or url.path.strip("/") or (url.hostname or "").partition(".")[0]
    given = given if account in (None, theirs) else {}
    if not (account := account or theirs or env("AZURE_STORAGE_ACCOUNT_NAME")):
        raise ConfigError(
            "The Azure account is not known. Set AZURE_STORAGE_ACCOUNT_NAME or "
            "AZURE_STORAGE_CONNECTION_STRING, or write abfss://container@account.dfs.core.windows.net/folder."
        )
    key = given.get("AccountKey") or env("AZURE_STORAGE_ACCOUNT_KEY")
    token = None if key else given.get("SharedAccessSignature") or env("AZURE_STORAGE_SAS_TOKEN")
    protocol, suffix = given.get("DefaultEndpointsProtocol", "https"), given.get("EndpointSuffix")
    endpoint = given.get("BlobEndpoint") or (suffix and f"{protocol}://{account}.blob.{suffix}")
    return {"account_name": account, "account_key": key, "sas_token": token, "endpoint": endpoint}


@lru_cache(maxsize=8)
def _connect(cloud: Cloud, *_: object) -> arrow_fs.FileSystem:
    """The other arguments are all else that the connection rests on, for the cache."""
    given = cloud.settings()
    if cloud.scheme == "s3":
        # pyarrow reads the endpoint variables only in `from_uri`, which cannot take a path with spaces.
        key, secret = cloud.credentials or (None, None)
        options = dict(cloud.options) | {"endpoint_override": given.get("endpoint")}
        return arrow_fs.S3FileSystem(
            access_key=key, secret_key=secret, connect_timeout=5, allow_delayed_open=True, **options
        )
    if cloud.scheme == "gs":
        url = urlsplit(given.get("google_base_url", ""))
        emulator = {"anonymous": True, "scheme": url.scheme, "endpoint_override": url.netloc} if given else {}
        return arrow_fs.GcsFileSystem(retry_time_limit=timedelta(seconds=20), **emulator)
    if cloud.scheme == CATALOG:
        raise ConfigError("A catalog's table can only be read. Give a folder or a bucket's URI here.")
    url, token = urlsplit(given.pop("endpoint", "")), given.pop("sas_token", None)
    # pyarrow puts the account before a host that starts with a dot, and after any other.
    host = re.sub(rf"^{re.escape(given['account_name'])}(?=\.)", "", url.netloc)
    for service in ("blob", "dfs") if host else ():
        authority = host.replace(".blob.", f".{service}.")
        given |= {f"{service}_storage_authority": authority, f"{service}_storage_scheme": url.scheme}
    return arrow_fs.AzureFileSystem(**given, **({"sas_token": f"?{token.lstrip('?')}"} if token else {}))
