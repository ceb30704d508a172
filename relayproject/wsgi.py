import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application

from relay.delivery.worker import schema
from relayproject.cli import load_settings

# On any other status, gunicorn would start the process again for ever.
_APP_FAILED_TO_LOAD = 4

try:
    load_settings()
    application = get_wsgi_application()
    schema.wait_for_migrations()
except ImproperlyConfigured as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(_APP_FAILED_TO_LOAD)
