"""Finds the `.env` file and loads it. The real environment wins over the file.

No library reads our files as documented. python-dotenv would silently change secrets: it reads `\\\\` in single quotes
and `\\n` in double quotes as escapes, keeps the backslash of `\\$`, keeps curly quotes, and skips a line that it cannot
parse. django-environ drops a line with spaces around `=`, logs its secret, and keeps trailing comments.
"""

import os
import re
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from relayproject import env

_LINE = re.compile(
    r"""(?:export\s+)?(?P<name>[A-Za-z0-9_]+)\s*[=＝]
        (?:\s*'(?P<single>.*?)' | \s*"(?P<double>(?:\\.|[^"\\])*)" | \s*[“‘](?P<curly>.*?)[”’]
           | (?!\s*['"])(?P<bare>.*?))
        (?:(?:\s+|(?<=['"])(?=\#\s))\#.*)?""",
    re.VERBOSE,
)
# The host's own line, pasted after our name for it.
_OUR_NAME_FIRST = re.compile(r"^LARAVEL_(?:APP_KEY|PREVIOUS_KEYS)\s*=\s*(?=APP_(?:KEY|PREVIOUS_KEYS)\s*=)")


def load(project_folder: Path) -> None:
    path = env.text("RELAY_ENV_FILE") or next(filter(os.path.isfile, (".env", f"{project_folder}/.env")), None)
    if path is None:
        return
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ImproperlyConfigured(
            f"{path} cannot be read: {error.strerror}. Fix that, or name another file in RELAY_ENV_FILE."
        ) from None
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for name, value in parse(text, path).items():
        os.environ.setdefault(name, os.fsdecode(value.encode()))


def parse(text: str, origin: str) -> dict[str, str]:
    """Returns the variables in a file's text. An error names `origin` and the line."""
    values = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if "\0" in line or not (match := _LINE.fullmatch(_OUR_NAME_FIRST.sub("", line))):
            # Anything but a name in capitals may be the rest of a secret from the line above.
            named = re.match(r"(?:export\s+)?([A-Z]+(?:_[A-Z]+)*)(?:[\s=:]|$)", line)
            raise ImproperlyConfigured(
                f"{origin}, line {number}: write {named[1] if named else 'NAME'}=value on one line, "
                "and close any quote that you open."
            )
        quoted = match["single"] or match["curly"] or re.sub(r'\\(["\\$])', r"\1", match["double"] or "")
        values[match["name"].upper()] = quoted or (match["bare"] or "").strip()
    if "APP_KEY" in values and not values.get("LARAVEL_APP_KEY"):
        values["LARAVEL_APP_KEY"] = values.pop("APP_KEY")
    return values
