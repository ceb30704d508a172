import importlib
import os
import subprocess
import sys

import pytest

import relayproject
from tests.support.site import ROOT


@pytest.fixture
def manage(tmp_path):
    """Runs `manage.py` in an empty folder, with only these settings and, if given, this `.env`."""

    def run(*arguments, dotenv=b"SECRET_KEY=x", program=(ROOT / "manage.py",), **settings):
        (tmp_path / ".env").write_bytes(dotenv)
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **settings}
        options = {"capture_output": True, "text": True, "timeout": 60}
        return subprocess.run([sys.executable, *program, *arguments], cwd=tmp_path, env=env, check=False, **options)

    return run


@pytest.fixture
def load(monkeypatch):
    """Reads the settings modules afresh from these variables, and leaves this process's own settings alone."""

    def load(**variables):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", {"RELAY_ENV_FILE": os.devnull, "SECRET_KEY": "x", **variables})
            patch.setattr(relayproject, "settings", relayproject.settings)
            modules = [name for name in sys.modules if name.startswith("relayproject.settings")]
            for name in modules:
                patch.delitem(sys.modules, name)
            return importlib.import_module("relayproject.settings")

    return load
