"""Runs `migrate` in this process, and kills it again and again right after a statement that writes."""

import os
import random

from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection

_NO_WRITES = ("SELECT", "SHOW", "SET", "SAVEPOINT", "RELEASE", "ROLLBACK")


class Killed(BaseException):
    """Like a real kill, it leaves a change of schema done, and an open transaction rolled back."""


def migrate_with_kills(most_writes):
    """Each run gets up to `most_writes` statements. TEST_KILL_EVERYWHERE=1 tries every point. Returns the kills."""
    chance, seen, kills = random.Random(1), set(), 0
    while True:
        writes_left = 1 if os.environ.get("TEST_KILL_EVERYWHERE") else chance.randint(most_writes // 2, most_writes)

        def kill(execute, statement, params, many, context):
            nonlocal writes_left
            try:
                return execute(statement, params, many, context)
            finally:
                # Only a statement that no earlier run reached counts, so every run gets further than the last.
                key = (statement, repr(params) if "migration" in str(statement) else "")
                if not str(statement).lstrip().startswith(_NO_WRITES) and key not in seen:
                    seen.add(key)
                    writes_left -= 1
                    if not writes_left:
                        raise Killed

        try:
            ContentType.objects.clear_cache()
            with connection.execute_wrapper(kill):
                call_command("migrate", verbosity=0, skip_checks=True)
            return kills
        except Killed:
            kills += 1
