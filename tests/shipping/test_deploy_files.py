import re
import shutil
import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.shipping.tools import program
from tests.support.site import ROOT


@pytest.mark.parametrize("name", ["worker@", "web", "cluster"])
def test_systemd_finds_no_fault_in_a_unit(name, tmp_path):
    text = (ROOT / f"deploy/systemd/webhook-relay-{name}.service").read_text()
    # It checks that the program exists. The production test runs the real ones.
    (unit := tmp_path / f"webhook-relay-{name}.service").write_text(re.sub(r"/opt/\S+", sys.executable, text))
    shutil.copy(ROOT / "deploy/systemd/webhook-relay-web.socket", tmp_path)
    done = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True, check=False)
    # An unknown key is only a warning, so the status is not enough.
    assert (done.returncode, [line for line in done.stderr.splitlines() if "webhook-relay" in line]) == (0, [])


def test_alert_rules_use_only_metrics_and_labels_that_are_served(host, receiver, engine, client, settings):
    settings.RELAY_METRICS_TOKEN = "token"
    host.add_bot(1, line=receiver.url())
    host.add_callbacks(1)
    engine.run()
    served = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    samples = [sample for family in text_string_to_metric_families(served) for sample in family.samples]
    rules = (ROOT / "deploy/prometheus-alerts.yml").read_text()
    expressions = re.findall(r"expr:(.*?)\n +for:", rules, re.DOTALL)
    assert len(expressions) == rules.count("- alert:")
    for expression in expressions:
        grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", expression))))
        for name, label, values in re.findall(r'(relay_\w+)(?:\{(\w+)[=!~]+"(.*?)"\})?', expression):
            labels = [sample.labels for sample in samples if sample.name == name]
            assert labels, name
            assert grouped <= labels[0].keys()
            assert not label or set(values.split("|")) <= {each[label] for each in labels}
