"""Versions 1 and 2 of the unmodified `svix` package from npm, against a real web process, worker and receiver."""

import json
import os
import subprocess
from pathlib import Path

import pytest

SECRET = "whsec_" + "QUJD" * 8
VERIFY = """
const { Webhook } = await import(process.env.SVIX_PACKAGE);
for (const { body, headers } of JSON.parse(process.env.REQUESTS)) new Webhook(process.env.SECRET).verify(body, headers);
"""


@pytest.mark.parametrize("package", ["svix", "svix-2"])
def test_every_operation(server, platform, receiver, node_folder, package):
    def run(script, **env):
        env = os.environ | {"SVIX_PACKAGE": package, "SECRET": SECRET} | env
        command = ["node", "--input-type=module"]
        done = subprocess.run(
            command, input=script, cwd=node_folder, env=env, capture_output=True, text=True, timeout=120, check=False
        )
        assert done.returncode == 0, done.stderr

    script = Path(__file__).with_name("svix_client.mjs").read_text()
    run(script, SERVER_URL=server.url, PLATFORM_KEY=platform.key, RECEIVER_URL=receiver.url())
    steps = [request.json["step"] for request in receiver.requests]
    assert steps == ["first", "first", "recovered", "example", "missed"]
    arrived = [{"body": request.body.decode(), "headers": dict(request.headers)} for request in receiver.requests]
    run(VERIFY, REQUESTS=json.dumps(arrived))
    assert server.operations_not_used() == set()
