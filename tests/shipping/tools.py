import os
import shutil
import subprocess

import pytest

_PACKAGES = {"node": "nodejs", "php": "php-cli", "nginx": "nginx-light", "systemd-analyze": "systemd", "ps": "procps"}


def program(name):
    """Skips the test if it is not installed."""
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"needs {name} (Debian: apt install {_PACKAGES.get(name, name)})")


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
