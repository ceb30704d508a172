"""Recognises that this machine has run out of something. That is never the receiver's fault."""

import errno
import os
import resource
import socket
import ssl
import sys

from relay.reasons import gettext_noop

NO_FILES = gettext_noop("Out of file descriptors")
NO_MEMORY = gettext_noop("Out of memory")
NO_PORTS = gettext_noop("Out of local ports")
NO_THREADS = gettext_noop("Out of threads")

_BY_ERRNO = {
    errno.EMFILE: NO_FILES,
    errno.ENFILE: NO_FILES,
    errno.ENOMEM: NO_MEMORY,
    errno.ENOBUFS: NO_MEMORY,
    errno.EADDRNOTAVAIL: NO_PORTS,
    errno.EADDRINUSE: NO_PORTS,
}
# Other threads close files all the time, so a process that has just run out may have a few again.
_SPARE_FILES = 8


def shortage_in(error: BaseException) -> str | None:
    """Returns the shortage that an exception reports, if any."""
    if isinstance(error, MemoryError):
        return NO_MEMORY
    if isinstance(error, ssl.SSLError):  # its number is OpenSSL's, not the system's
        words = str(error).lower()
        return NO_MEMORY if "malloc failure" in words else NO_FILES if "too many open files" in words else None
    if isinstance(error, socket.gaierror):
        return NO_MEMORY if error.errno == socket.EAI_MEMORY else None
    return _BY_ERRNO.get(error.errno or 0) if isinstance(error, OSError) else None


def file_limit() -> int:
    """Returns how many files this process may have open."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if limit == resource.RLIM_INFINITY else limit


def is_short_of_files() -> bool:
    """Returns whether the process is at or near its limit. The resolver reports that as an unknown name."""
    try:
        return len(os.listdir("/dev/fd")) > file_limit() - _SPARE_FILES
    except OSError as error:
        return shortage_in(error) == NO_FILES
