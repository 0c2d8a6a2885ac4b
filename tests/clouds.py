"""A pytest plugin: emulators of S3, Google Cloud Storage and Azure on loopback, with dummy keys."""

import base64
import logging
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress

import pytest
from prefect_server import eventually, free_port

from leastcost.io.location import Location

CLOUDS = ["s3", "gs", "az"]
AZURE_KEY = base64.b64encode(b"dummy-secret").decode()


@contextmanager
def serving(command, port, variables):
    def answers():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                eventually(answers)
                yield
            finally:
                server.kill()


@pytest.fixture(scope="session")
def s3_endpoint():
    """Starts moto, and points this process and its children at it."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
            patch.delenv(name, raising=False)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "dummy-key")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield endpoint
        server.stop()


@pytest.fixture
def s3(s3_endpoint):
    """The URI of a new, empty bucket, such as "s3://test-1a2b"."""
    import boto3

    bucket = f"test-{uuid.uuid4().hex[:12]}"
    boto3.client("s3", endpoint_url=s3_endpoint).create_bucket(Bucket=bucket)
    return f"s3://{bucket}"


@pytest.fixture(scope="session")
def gs_endpoint():
    port = free_port()
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "-H", "127.0.0.1", "--port", str(port)]
    variables = {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}", "GOOGLE_CLOUD_PROJECT": "dummy"}
    with serving([*command, "--in-memory"], port, variables):
        yield


@pytest.fixture(scope="session")
def az_endpoint():
    if not shutil.which("azurite-blob"):
        pytest.skip("needs Azurite: npm install --global azurite")
    port = free_port()
    command = ["azurite-blob", "--blobHost", "127.0.0.1", "--blobPort", str(port), "--inMemoryPersistence"]
    connection = f"AccountName=dummy;AccountKey={AZURE_KEY};BlobEndpoint=http://127.0.0.1:{port}/dummy"
    variables = {"AZURITE_ACCOUNTS": f"dummy:{AZURE_KEY}", "AZURE_STORAGE_CONNECTION_STRING": connection}
    with serving([*command, "--disableTelemetry", "--skipApiVersionCheck"], port, variables):
        yield


def new_bucket(scheme):
    bucket = Location.of(f"{scheme}://test-{uuid.uuid4().hex[:12]}")
    bucket.fs.create_dir(bucket.path)
    return str(bucket)


@pytest.fixture
def gs(gs_endpoint):
    return new_bucket("gs")


@pytest.fixture
def az(az_endpoint):
    return new_bucket("az")


@pytest.fixture(params=["local", *CLOUDS])
def anywhere(request, tmp_path):
    """An empty folder on the disk, and in each cloud."""
    return Location.of(tmp_path if request.param == "local" else request.getfixturevalue(request.param))
