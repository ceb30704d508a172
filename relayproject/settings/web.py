"""The installed apps and the web process."""

import re
from datetime import timedelta

from relayproject import env
from relayproject.settings.base import BASE_DIR, DEBUG


def _origin(text: str) -> str:
    if not text.lower().startswith(("https://", "http://")):
        raise ValueError(text)
    return text.lower().rstrip("/")


def _host(text: str) -> str:
    """Returns the name without a pasted scheme or port, since Django compares the name alone."""
    if not (match := re.fullmatch(r"(?:https?://)?(\*|[\w.-]+|\[[0-9a-f:.]+])(?::\d+)?/?", text.lower())):
        raise ValueError(text)
    return match[1]


ALLOWED_HOSTS = env.items("ALLOWED_HOSTS", _host, "", "host names like relay.example.com or .example.com")
if DEBUG:
    ALLOWED_HOSTS += [".localhost", "127.0.0.1", "[::1]"]

INSTALLED_APPS = [
    "relay",
    "relay.delivery",
    "relay.lme",
    "relay.endpoints",
    "relay.console.apps.ConsoleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "relayproject.mysql",
    "django_q",
    "axes",
]

MIDDLEWARE = [
    "relay.operations.monitoring.probes.Middleware",
    "django.middleware.security.SecurityMiddleware",
    "relay.endpoints.rest.shortcut.middleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "relay.languages.middleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "relayproject.urls"
WSGI_APPLICATION = "relayproject.wsgi.application"

STATIC_URL = "static/"
# Files are served from the apps' own folders, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

RELAY_PROXY_COUNT = env.integer("RELAY_PROXY_COUNT", 0 if DEBUG else 1, 0, 10)
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if RELAY_PROXY_COUNT else None
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = not DEBUG
# Apps may publish over a private network. A redirect would turn their POST into a GET, with the key already sent.
SECURE_REDIRECT_EXEMPT = [r"^(api/)?v1/", r"^static/ninja/"]
SECURE_HSTS_SECONDS = 0 if DEBUG else int(timedelta(days=365).total_seconds())
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = not DEBUG
CSRF_TRUSTED_ORIGINS = env.items("CSRF_TRUSTED_ORIGINS", _origin, "", "origins like https://relay.example.com")

CSRF_FAILURE_VIEW = "relay.console.access.expired.csrf_failure"

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{rule}Validator"}
    for rule in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_REDIRECT_URL = "admin:index"
# By address, so that a stranger cannot lock an operator out by knowing their name.
AXES_LOCKOUT_PARAMETERS = ["ip_address"]
AXES_CLIENT_IP_CALLABLE = "relayproject.proxies.client_address"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "console/locked_out.html"
AXES_VERBOSE = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The wheel carries this folder as relay/templates, where APP_DIRS finds it.
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"console": "relay.console.display.tags", "portal": "relay.endpoints.portal.tags"},
        },
    }
]
