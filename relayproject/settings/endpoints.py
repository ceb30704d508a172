"""Accounts, endpoints and their contracts."""

from importlib.metadata import distribution

from relayproject import env


def _encryption_key(key: str) -> str:
    if len(key) < 32:
        raise ValueError("too short")
    return key


RELAY_ENCRYPTION_KEYS = env.items(
    "RELAY_ENCRYPTION_KEYS",
    _encryption_key,
    "",
    "keys of at least 32 characters, such as the output of `openssl rand -hex 32`, the newest first",
    secret=True,
)
RELAY_CONTRACTS = env.items("RELAY_CONTRACTS", str, "", "names like myapp.contracts.ACME")
RELAY_PLATFORM_CONTRACT = env.text("RELAY_PLATFORM_CONTRACT", "svix").lower()
RELAY_ACCOUNT_CALLS_PER_MINUTE = env.integer("RELAY_ACCOUNT_CALLS_PER_MINUTE", 600, 0, 1_000_000)
RELAY_BOT_USER_IDS = env.items("RELAY_BOT_USER_IDS", str, "", "user ids")

# The OpenAPI page's scripts. As an installed app, django-ninja would be imported by every worker.
STATICFILES_DIRS = [str(distribution("django-ninja").locate_file("ninja/static"))]
