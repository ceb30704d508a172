"""The migration that rewrites the reasons which earlier releases stored. It is run twice, as after a kill."""

from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from relay import languages
from relay.endpoints.models import Endpoint
from tests.support.site import ROOT


def migrate(name, step):
    (path,) = ROOT.glob(f"relay/endpoints/migrations/*_{name}.py")
    module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    apps = MigrationLoader(connection).project_state().apps
    for _ in range(2):
        getattr(module, step)(apps, SimpleNamespace(connection=connection))


@pytest.mark.parametrize(
    ("english", "japanese"),
    [
        ("It answered 410", "410 が返されました"),
        ("No attempt succeeded for 5 days", "5 日間、一度も成功しませんでした"),
    ],
)
def test_why_an_endpoint_is_off_reads_the_same_and_can_be_translated(app, english, japanese):
    app.customer().register()
    Endpoint.objects.update(disabled_reason=english)
    migrate("complete_older_rows", "rewrite_reasons")
    reason = Endpoint.objects.get().disabled_reason
    with languages.use("ja"):
        assert (reason, languages.translate_reason(reason)) == (english, japanese)
