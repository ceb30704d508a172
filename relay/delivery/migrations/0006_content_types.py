from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("delivery", "0005_order_by_key"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="content_type",
            field=models.CharField(blank=True, help_text="Null for JSON.", max_length=255, null=True),
        ),
    ]
