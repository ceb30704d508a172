from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("delivery", "0007_catching_up_in_the_engine"), ("lme", "0004_order_by_key")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[migrations.DeleteModel("CatchUp"), migrations.DeleteModel("CatchUpProgress")]
        ),
    ]
