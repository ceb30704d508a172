from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("relay", "0006_one_mail_queue"),
    ]

    operations = [
        migrations.AddField(
            model_name="replayjob",
            name="recovery_stage",
            field=models.CharField(db_default="", default="", help_text="Set only in a recovery.", max_length=7),
        ),
    ]
