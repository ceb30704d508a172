from typing import Any

from django.db import migrations, transaction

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


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0008_history_subjects"),
        ("relay", "0006_one_mail_queue"),
    ]

    operations = [
        migrations.RunPython(move_notices, migrations.RunPython.noop),
        migrations.DeleteModel(name="Notice"),
    ]
