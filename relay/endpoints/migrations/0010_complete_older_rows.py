"""Gives rows from earlier releases what the code now expects of every row."""

import json
import re
import unicodedata
from hashlib import sha256
from typing import Any

from django.db import migrations, models, transaction
from django.utils import timezone

import relay.endpoints.models.accounts

BATCH = 1000
CODES = (
    "It answered %(status)s",
    "%(count)s attempts in a row failed",
    "No attempt succeeded for %(count)s days",
    "No attempt succeeded for %(duration)s",
)
_COPIED = ("recipient", "subject", "text", "created_at", "due_at", "unconfirmed_sends")


def move_notices(apps: Any, schema_editor: Any) -> None:
    """Moves the e-mails that still wait into the one queue."""
    using = schema_editor.connection.alias
    notices, email = apps.get_model("endpoints", "Notice").objects.using(using), apps.get_model("relay", "QueuedEmail")
    while batch := list(notices.order_by("pk")[:500]):
        emails = [
            email(
                owner=f"app_{notice.account_id}" if notice.account_id else "",
                **{name: getattr(notice, name) for name in _COPIED},
            )
            for notice in batch
        ]
        with transaction.atomic(using):
            email.objects.using(using).bulk_create(emails)
            notices.filter(pk__in=[notice.pk for notice in batch]).delete()


def as_code(sentence: str) -> str | None:
    for code in CODES:
        if match := re.fullmatch(code.replace("%(", "(?P<").replace(")s", ">[0-9].*)"), sentence):
            return json.dumps([code, match.groupdict()], separators=(",", ":"))
    return None


def rewrite_reasons(apps: Any, schema_editor: Any) -> None:
    """Rewrites why endpoints switched themselves off as a code with its values, so that pages can translate it."""
    endpoints = apps.get_model("endpoints", "Endpoint").objects.using(schema_editor.connection.alias)
    for sentence in list(endpoints.values_list("disabled_reason", flat=True).distinct()):
        if stored := as_code(sentence):
            unchanged = endpoints.filter(disabled_reason=sentence)
            while ids := list(unchanged.values_list("pk", flat=True)[:BATCH]):
                unchanged.filter(pk__in=ids).update(disabled_reason=stored)


def fill_attempt_urls(apps: Any, schema_editor: Any) -> None:
    """Version 1.0 stored no URL with an attempt, so its endpoint's present one is the best that is known."""
    using = schema_editor.connection.alias
    attempts = apps.get_model("delivery", "Attempt").objects.using(using)
    for pk, url in apps.get_model("endpoints", "Endpoint").objects.using(using).values_list("pk", "url"):
        own = attempts.filter(destination=f"endpoint:{pk}").order_by("-started_at")
        # Those without one are the oldest. The very oldest is filled last, so an interrupted run starts again.
        if own.values_list("url", flat=True).last() is not None:
            continue
        rest = own.filter(url=None)
        while batch := list(rest.values_list("pk", "started_at")[:BATCH]):
            attempts.filter(pk__in=[attempt for attempt, _ in batch]).update(url=url)
            rest = own.filter(url=None, started_at__lte=batch[-1][1])


def clean_references(apps: Any, schema_editor: Any) -> None:
    """Removes invisible characters, as every way in now does. `relay_check` names one that would then be another's."""
    accounts = apps.get_model("endpoints", "Account").objects.using(schema_editor.connection.alias)
    stored = dict(accounts.order_by("pk").values_list("pk", "reference"))
    taken = set(stored.values())
    for pk, reference in stored.items():
        spaced = re.sub(r"\s", " ", re.sub("[\u115f\u1160\u3164\uffa0\u2800]", "", reference))
        clean = "".join(each for each in spaced if unicodedata.category(each) != "Cf").strip() or f"app_{pk}"
        if clean not in taken:
            taken.add(clean)
            accounts.filter(pk=pk).update(reference=clean, reference_digest=sha256(clean.encode()).hexdigest())


def remove_names_from_history(apps: Any, schema_editor: Any) -> None:
    """A pause's entry named the endpoint's account, where deleting that account cannot find it."""
    entries = apps.get_model("admin", "LogEntry").objects.using(schema_editor.connection.alias)
    for pk, label in list(entries.filter(object_repr__contains=" · endpoint ").values_list("pk", "object_repr")):
        if match := re.fullmatch(r".* · endpoint ([0-9]+)", label, re.DOTALL):
            entries.filter(pk=pk).update(object_repr=f"endpoint:{match[1]}")


def date_event_types(apps: Any, schema_editor: Any) -> None:
    types = apps.get_model("endpoints", "EventType").objects.using(schema_editor.connection.alias)
    types.filter(created_at=None).update(created_at=timezone.now())


class Migration(migrations.Migration):
    atomic = False
    dependencies = [
        ("endpoints", "0009_new_tables_and_columns"),
        ("relay", "0006_one_mail_queue"),
        ("delivery", "0004_fill_new_columns"),
        ("admin", "0003_logentry_add_action_flag_choices"),
    ]

    operations = [
        migrations.RunPython(move_notices, migrations.RunPython.noop),
        migrations.DeleteModel(name="Notice"),
        migrations.RunPython(rewrite_reasons, migrations.RunPython.noop),
        migrations.RunPython(fill_attempt_urls, migrations.RunPython.noop),
        migrations.RunPython(clean_references, migrations.RunPython.noop),
        migrations.RunPython(remove_names_from_history, migrations.RunPython.noop),
        migrations.RunPython(date_event_types, migrations.RunPython.noop),
        migrations.AlterField(
            "eventtype",
            "created_at",
            models.DateTimeField(
                default=relay.endpoints.models.accounts.now, editable=False, verbose_name="created at"
            ),
        ),
        # The table has been empty since recoveries became replay jobs.
        migrations.RunSQL("DROP TABLE IF EXISTS relay_recovery", migrations.RunSQL.noop),
    ]
