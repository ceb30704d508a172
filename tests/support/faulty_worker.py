"""A worker that signals itself when a function first returns: `-m tests.support.faulty_worker KILL dotted.name`."""

import pkgutil
import signal
import sys
import threading

import django
from django.core.management import call_command


def main(signal_name, target):
    django.setup()
    owner_name, _, name = target.rpartition(".")
    owner, first = pkgutil.resolve_name(owner_name), threading.Lock()
    original = getattr(owner, name)

    def faulty(*args, **kwargs):
        result = original(*args, **kwargs)
        if first.acquire(blocking=False):
            print("Fault injected", flush=True)
            signal.pthread_kill(threading.get_ident(), getattr(signal, f"SIG{signal_name}"))
        return result

    setattr(owner, name, faulty)
    call_command("relay_worker")


if __name__ == "__main__":
    main(*sys.argv[1:])
