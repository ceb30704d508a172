from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("endpoints", "0010_complete_older_rows"),
    ]

    operations = [
        migrations.AddField(
            model_name="outboxrow",
            name="coded_reason",
            field=models.CharField(
                db_default="", editable=False, help_text="The same for pages, which translate it.", max_length=500
            ),
        ),
    ]
