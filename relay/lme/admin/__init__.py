"""The admin pages for bots and their errors. Importing a module registers its pages."""

from relay.lme.admin import bots, errors, resyncs

__all__ = ["bots", "errors", "resyncs"]
