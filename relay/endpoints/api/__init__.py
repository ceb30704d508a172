"""The HTTP API. Only the web process imports it, which keeps django-ninja and pydantic out of the worker."""
