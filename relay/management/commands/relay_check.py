from argparse import ArgumentParser
from collections import Counter
from typing import Any

from django.core.management.base import CommandError

from relay.delivery.integration.findings import Level
from relay.management.base import RelayCommand
from relay.operations import checks
from relay.operations.formatting import counted


class Command(RelayCommand):
    help = "Checks the databases, the host's tables, grants, clocks, secrets and URLs. It changes nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--no-dns", action="store_true", help="judge bots' URLs without looking their names up")

    def handle(self, *args: Any, no_dns: bool, **options: Any) -> None:
        styles = {Level.OK: self.style.SUCCESS, Level.WARNING: self.style.WARNING, Level.FAILED: self.style.ERROR}
        levels, grants, fixes = Counter[Level](), list[str](), list[str]()
        for title, findings in checks.sections(0 if no_dns else 2, grants):
            self.stdout.write(self.style.MIGRATE_HEADING(title))
            before = levels.total()
            for finding in findings:
                self.stdout.write(f"  {styles[finding.level](finding.level.ljust(7))}  {finding.text}")
                levels[finding.level] += 1
                fixes.append(finding.fix_sql)
            if levels.total() == before:
                self.stdout.write("  Not checked, because of what failed above.")
        self._print_sql("The grants that the host's accounts need", grants)
        self._print_sql("SQL that would fix the above. None of it has been run", list(filter(None, fixes)))
        warnings = counted(levels[Level.WARNING], "warning", "warnings")
        if failed := levels[Level.FAILED]:
            raise CommandError(f"{counted(failed, 'check', 'checks')} failed, with {warnings}.")
        self.stdout.write(f"\nNo check failed, with {warnings}.")

    def _print_sql(self, title: str, statements: list[str]) -> None:
        if statements:
            self.stdout.write("\n".join(["", f"-- {title}:", *dict.fromkeys(statements)]))
