from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0009_notices_join_the_mail_queue"),
    ]

    operations = [
        migrations.AddField(
            model_name="outboxrow",
            name="ordering_key",
            field=models.CharField(blank=True, max_length=255, null=True, verbose_name="ordering key"),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="ordering_key",
            field=models.CharField(max_length=255, null=True, verbose_name="ordering key"),
        ),
    ]
