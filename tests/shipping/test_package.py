from email import message_from_bytes
from zipfile import ZipFile

from tests.support.site import ROOT


def files_under(folder):
    found = (path for path in (ROOT / folder).rglob("[!.]*") if path.is_file() and "__pycache__" not in path.parts)
    return {str(path.relative_to(ROOT)) for path in found}


def test_the_wheel_holds_all_code_migrations_templates_and_static_files(installation):
    expected = (
        files_under("relay") | files_under("relayproject") | {f"relay/{name}" for name in files_under("templates")}
    )
    with ZipFile(installation.wheel) as wheel:
        names = set(wheel.namelist())
        about = message_from_bytes(wheel.read(next(name for name in names if name.endswith("/METADATA"))))
    assert {name for name in names if ".dist-info/" not in name and "/." not in name} == expected
    for kind in ("/migrations/0001", "/templates/", "/static/", "/licenses/LICENSE"):
        assert any(kind in name for name in names)
    assert about["License-Expression"] == "MIT"
    assert all("extra ==" in need for need in about.get_all("Requires-Dist") if need.startswith("mysqlclient"))


def test_the_installed_command_runs_the_demo(installation):
    printed = installation.run("webhook-relay", "relay_demo", "--once")
    assert printed.endswith("Everything ended as expected.\n")
    for line in ("healthy       5 rows delivered", "broken        5 rows failed, 3 errors", "off  5 rows skipped"):
        assert line in printed
    assert not list(installation.folder.rglob("*.sqlite3"))
