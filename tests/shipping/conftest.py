import os
import sys
import venv

import pytest

from tests.shipping.tools import output
from tests.support.site import ROOT


class Installation:
    """The wheel, in a new virtual environment that cannot see the checkout."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "venv/bin"
        self.env = {"PATH": f"{self.bin}:{os.environ['PATH']}", "HOME": str(folder)}
        output(sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT, cwd=folder)
        (self.wheel,) = folder.glob("*.whl")
        venv.create(folder / "venv", symlinks=True)
        self.install()

    def install(self, extra=""):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
        output(
            *pip, "install", "--no-compile", "-c", ROOT / "requirements.txt", f"{self.wheel}{extra}", cwd=self.folder
        )

    def run(self, command, *arguments, **settings):
        return output(self.bin / command, *arguments, cwd=self.folder, env=self.env | settings)


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("installation"))
