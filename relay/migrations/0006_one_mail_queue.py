from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("relay", "0005_alert_emails"),
    ]

    operations = [
        migrations.RenameModel(old_name="AlertEmail", new_name="QueuedEmail"),
        migrations.AlterModelTable(name="queuedemail", table="relay_email"),
        migrations.AddField(
            model_name="queuedemail",
            name="recipient",
            field=models.TextField(default="", help_text="Empty for the operators."),
        ),
        migrations.AddField(
            model_name="queuedemail",
            name="owner",
            field=models.CharField(default="", help_text="The customer whose data it holds.", max_length=40),
        ),
    ]
