import json
import os
import signal
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import psutil
import pytest
from command import read_until, started, still_running
from lender import Lender, loans
from prefect_server import eventually, free_port

from leastcost.io.location import Location
from leastcost.io.locks import lock


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return str(tmp_path_factory.mktemp("prefect"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_a_stopped_command_leaves_no_server_or_worker(tmp_path, home, stop):
    lender = Lender(tmp_path)
    lender.train()
    lender.configure(dask={"workers": 1})
    lender.write("batch.parquet", loans(300))
    line = "leastcost score loans.yaml batch.parquet --output out"
    with started(line, tmp_path, PREFECT_API_URL=None, PREFECT_HOME=home) as process:
        read_until(process, "has 300 rows")

        def family():
            members = psutil.Process(process.pid).children(recursive=True)
            return any("spawn_main" in " ".join(each.cmdline()) for each in members) and members

        members = eventually(family)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert process.wait(120) != 0
        eventually(lambda: not still_running(members))
    assert not (tmp_path / "out").exists()


def test_an_unreachable_prefect_server_is_a_clear_error(tmp_path):
    Lender(tmp_path).configure()
    closed = f"http://user:secret@127.0.0.1:{free_port()}/api"
    with started("leastcost train loans.yaml", tmp_path, PREFECT_API_URL=closed) as process:
        said = process.communicate()[0]
    assert process.returncode == 1 and "does not answer" in said
    assert "Traceback" not in said and "secret" not in said


@contextmanager
def proxy_to(address, key):
    """It wants a key for all but the health check, and passes no websocket."""

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            answer = httpx.Response(401 if "Upgrade" not in self.headers else 404, json={})
            allowed = self.path.endswith("health") or self.headers.get("authorization") == f"Bearer {key}"
            if allowed and "Upgrade" not in self.headers:
                kind = {"content-type": "application/json"}
                answer = httpx.request(
                    self.command, address + self.path, content=body, headers=kind, timeout=60
                )
            self.send_response(answer.status_code)
            self.send_header("content-length", len(answer.content))
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PATCH = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/api"
        server.shutdown()


def test_behind_a_proxy_a_wrong_key_is_named_and_a_breach_is_sent_with_no_websocket(project, prefect_ui):
    project.train(name="proxied")
    project.score(project.write("batch.parquet", loans(1000).assign(debt=3.0)))

    def monitor(**variables):
        with started("leastcost monitor loans.yaml out --json", project.folder, **variables) as process:
            said = process.communicate(timeout=120)[0]
        assert "Traceback" not in said
        return json.loads(next(line for line in said.splitlines() if line.startswith("{")))

    with proxy_to(prefect_ui, "right") as url:
        assert "PREFECT_API_KEY" in monitor(PREFECT_API_URL=url, PREFECT_API_KEY="wrong")["error"]
        nowhere = {"HTTP_PROXY": f"http://127.0.0.1:{free_port()}", "NO_PROXY": None, "no_proxy": None}
        assert monitor(PREFECT_API_URL=url, PREFECT_API_KEY="right", **nowhere)["breached"]
    about = {"filter": {"resource": {"id": ["leastcost.model.proxied"]}}}
    assert eventually(lambda: httpx.post(f"{prefect_ui}/api/events/filter", json=about).json()["events"])


def test_after_serve_is_killed_its_run_is_marked_crashed_and_the_next_one_runs(tmp_path, home):
    lender, api = Lender(tmp_path), f"http://127.0.0.1:{(port := free_port())}/api"
    lender.train()
    line = f"leastcost serve loans.yaml --port {port}"
    variables = {"PREFECT_API_URL": None, "PREFECT_HOME": home, "PREFECT_RUNNER_POLL_FREQUENCY": "1"}

    def start_run():
        found = eventually(
            lambda: httpx.get(f"{api}/deployments/name/leastcost-score/loans", timeout=60).json().get("id")
        )
        given = {"input": str(lender.write("batch.parquet", loans(10))), "output": lender / "out"}
        # A server whose SQLite database is busy answers 503.
        start = f"{api}/deployments/{found}/create_flow_run"
        return eventually(lambda: httpx.post(start, json={"parameters": given}, timeout=60).json().get("id"))

    def state(run):
        return httpx.get(f"{api}/flow_runs/{run}", timeout=60).json().get("state_type")

    # The run waits for this lock, so the kill finds it running.
    with (
        lock(Location.of(tmp_path / ".out.leastcost-lock"), ""),
        started(line, tmp_path, **variables) as process,
    ):
        read_until(process, "Prefect UI")
        first = start_run()
        read_until(process, "Waiting for another run")
    with started(line, tmp_path, **variables) as process:
        read_until(process, "Prefect UI")
        second = start_run()
        eventually(lambda: (state(first), state(second)) == ("CRASHED", "COMPLETED"))
    assert len(lender.read()) == 10
