from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0008_less_for_each_delivery"),
    ]

    operations = [
        migrations.CreateModel(
            name="Timeline",
            fields=[
                ("id", models.SmallIntegerField(default=1, primary_key=True, serialize=False)),
                ("written_at", models.DateTimeField(help_text="The last heartbeat of any worker.")),
                ("lost_from", models.DateTimeField(null=True)),
                ("lost_until", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "relay_timeline",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="worker",
            name="stalls",
            field=models.JSONField(help_text="The jobs that it sees standing still. Each is a `Stall`.", null=True),
        ),
    ]
