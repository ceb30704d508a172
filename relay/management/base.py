"""The base of the relay's commands."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError

from relay.endpoints.errors import Refusal


class RelayCommand(BaseCommand):
    # They would load the whole web side, which no command uses.
    requires_system_checks = ()
    refusals: tuple[type[Exception], ...] = (Refusal,)
    """Exceptions whose message is meant for the operator."""

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except self.refusals as refusal:
            raise CommandError(refusal) from None
