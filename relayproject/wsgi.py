import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application

from relay.delivery.worker import schema
from relayproject.cli import load_settings

# On any other status, gunicorn would start the process again for ever.
_APP_FAILED_TO_LOAD = 4

# After each statement, a thread waits this long for one that is building a long page. The default is 5 ms.
sys.setswitchinterval(0.0001)

try:
    load_settings()
    application = get_wsgi_application()
    schema.wait_for_migrations()
except ImproperlyConfigured as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(_APP_FAILED_TO_LOAD)
