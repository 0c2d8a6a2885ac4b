"""Alerts through real notification blocks, to a webhook on loopback."""

import json
import logging
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from command import read_until, started
from lender import Lender, loans
from prefect import flow
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook
from prefect.blocks.system import Secret
from prefect_server import eventually

from leastcost import ConfigError
from leastcost.flows import monitor, score, train
from leastcost.io.locks import lock
from leastcost.runs.run import Run
from leastcost.tasks import alerts

SECRET = "s3cret-token"


class Webhook(BaseHTTPRequestHandler):
    """Keeps each message, and answers as the path's first word says."""

    def do_POST(self):
        self.server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path.startswith("/hang"):
            self.server.closing.wait()
        self.send_response(500 if self.path.startswith("/fail") else 200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class OnlyAsync(NotificationBlock):
    file: str

    async def notify(self, body, subject=None):
        Path(self.file).write_text(subject)


@pytest.fixture(scope="module")
def webhook(prefect_ui):
    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.messages, server.closing, address = [], threading.Event(), f"127.0.0.1:{server.server_port}"
        for name in ("ok", "fail", "hang"):
            CustomWebhookNotificationBlock(
                name=name,
                url=f"http://{address}/{name}/{{{{token}}}}",
                json_data={"title": "{{subject}}", "message": "{{body}}"},
                secrets={"token": SECRET},
                timeout=600,
            ).save(name)
        for name in ("ok", "fail"):
            SlackWebhook(url=f"json://{address}/{name}/{SECRET}").save(name)
        Secret(value=SECRET).save("token")
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def messages(webhook):
    webhook.messages.clear()
    return webhook.messages


@flow
def send(block, subject="Subject", line="Line"):
    alerts.alert(block, subject, [line])


def test_a_breach_and_a_refused_promotion_are_each_sent_once(project, messages):
    project.configure(notify="slack-webhook/ok", promote="better")
    train(str(project.path))
    batch = loans(600, seed=4)
    score(
        str(project.path),
        str(project.write("batch.parquet", batch.assign(debt=batch["debt"] + 2))),
        project / "out",
    )
    assert [monitor(str(project.path), project / "out").breached for _ in range(2)] == [True, True]
    project.write("training.parquet", loans(3000, seed=2).drop(columns="debt"))
    refused = train(str(project.path))
    assert not refused.promoted and train(str(project.path)).unchanged
    breach, refusal = messages
    assert breach["title"] == "loans: monitoring found a breach"
    assert "debt" in breach["message"] and project / "out" in breach["message"]
    assert refusal["title"] == "loans: v2 is not promoted" and refused.reason[:100] in refusal["message"]


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("custom-webhook/fail", "HTTP 500. Check the block's URL"),
        ("slack-webhook/fail", "refused it or could not be reached. Check the block's URL"),
        ("slack-webhook/absent", "has no such block. Create it"),
        ("secret/token", "not a notification block"),
        ("custom-webhook/hang", "did not answer within 0.5 s"),
    ],
)
def test_a_notifier_that_fails_gives_a_warning_without_its_secret(webhook, caplog, monkeypatch, block, cause):
    if "hang" in block:
        monkeypatch.setattr(alerts, "WAIT_SECONDS", 0.5)
    for library in ("apprise", "httpx", "httpcore", "urllib3"):
        caplog.set_level(logging.DEBUG, library)
    assert send(block, return_state=True).is_completed()
    (warning,) = (record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING)
    assert block in warning and cause in warning
    assert SECRET not in caplog.text


def test_a_block_with_only_an_asynchronous_method_is_awaited(prefect_ui, tmp_path):
    OnlyAsync(file=str(tmp_path / "sent")).save("own")
    send("onlyasync/own")
    assert (tmp_path / "sent").read_text() == "Subject"


def test_users_text_stays_text(messages):
    text = "<!channel> @everyone [a](b) {{token}} {{body}}\n<b>x</b> 1 < 2"
    send("custom-webhook/ok", text, text)
    for sent in messages[0].values():
        assert not any(markup in sent for markup in ("<!", "<b", "@e", "](", "{{", "\n", SECRET))
        shown = sent.replace("\N{ZERO WIDTH SPACE}", "").replace("\N{FULLWIDTH LESS-THAN SIGN}", "<")
        assert shown == text.replace("\n", " ")


def test_only_a_deployments_run_sends_its_failure_or_crash(tmp_path, messages, prefect):
    lender = Lender(tmp_path)
    lender.configure(name="alerted", notify="custom-webhook/ok")
    with pytest.raises(ConfigError):
        score(str(lender.path))

    def start(name):
        deployment = prefect.read_deployment_by_name(f"leastcost-{name}/alerted")
        return prefect.create_flow_run_from_deployment(deployment.id).id

    with started("leastcost serve loans.yaml", tmp_path, PREFECT_RUNNER_POLL_FREQUENCY="1") as process:
        read_until(process, "Prefect UI")
        eventually(lambda: sum(each.name == "alerted" for each in prefect.read_deployments()) == 6)
        with lock(lender.store.location / ".monitor-lock", "the test"):
            lender.configure(
                name="alerted", notify="custom-webhook/ok", score={"input": "in", "output": "out"}
            )
            waiting = start("monitor")
            eventually(lambda: prefect.read_flow_run(waiting).state.is_running())
            for child in psutil.Process(process.pid).children():
                child.kill()
            eventually(lambda: messages)
        lender.path.write_text("name: [")
        failing = start("score")
        eventually(lambda: len(messages) > 1)
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=120)
    crash, failure = messages
    assert crash["title"] == "alerted: leastcost-monitor crashed" and str(waiting) in crash["message"]
    assert failure["title"] == "loans.yaml: leastcost-score failed"
    assert "loans.yaml, line 1" in failure["message"] and str(failing) in failure["message"]


def test_notify_does_not_make_a_training_new(tmp_path):
    lender = Lender(tmp_path)
    lender.write("training.parquet", loans(10))
    assert Run(lender.configure()).key == Run(lender.configure(notify="slack-webhook/risk")).key


def test_a_url_in_place_of_a_block_is_refused_and_not_shown(tmp_path):
    with pytest.raises(ConfigError, match="A URL belongs in the block") as refusal:
        Lender(tmp_path).configure(notify=f"hooks.example.com/services/{SECRET}")
    assert SECRET not in str(refusal.value)
