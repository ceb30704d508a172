from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0007_catching_up_in_the_engine"),
    ]

    operations = [
        migrations.AddField(
            model_name="body",
            name="full_size",
            field=models.IntegerField(
                db_default=None, help_text="Set if `content` is compressed with zlib.", null=True
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="only_attempt_ms",
            field=models.IntegerField(
                db_default=None, help_text="How long its only attempt took, if that has no row of its own.", null=True
            ),
        ),
        migrations.AddField(
            model_name="queued",
            name="arrived_with",
            field=models.SmallIntegerField(
                db_default=None,
                help_text="The 2xx that it got, if its successor was claimed before it was settled.",
                null=True,
            ),
        ),
    ]
