from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0017_complete_older_rows"),
    ]

    operations = [
        migrations.AddField(
            model_name="publishedevent",
            name="data_endpoint",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="data_size",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="publishedevent",
            name="data_start",
            field=models.IntegerField(null=True),
        ),
    ]
