from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0015_templates_and_usage"),
    ]

    operations = [
        migrations.AddField(
            model_name="apikey",
            name="last_used_at",
            field=models.DateTimeField(editable=False, null=True, verbose_name="last used at"),
        ),
    ]
