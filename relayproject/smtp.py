"""Django's SMTP backend, with STARTTLS where a server offers it although `EMAIL_URL` does not ask for it."""

import smtplib
from typing import Any

from django.core.mail.backends import smtp


class _EncryptedWhereOffered(smtplib.SMTP):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.ehlo_or_helo_if_needed()
        if self.has_extn("starttls"):
            self.starttls()  # with any certificate, since plain text would do too


class EmailBackend(smtp.EmailBackend):
    @property
    def connection_class(self) -> Any:
        if self.use_ssl:
            return smtplib.SMTP_SSL
        return smtplib.SMTP if self.use_tls else _EncryptedWhereOffered
