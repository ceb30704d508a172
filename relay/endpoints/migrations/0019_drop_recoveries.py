from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("endpoints", "0018_payloads_in_bodies")]

    # The table has been empty since recoveries became replay jobs.
    operations = [migrations.RunSQL("DROP TABLE IF EXISTS relay_recovery", migrations.RunSQL.noop)]
