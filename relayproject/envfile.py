"""Finds the `.env` file and loads it. The real environment wins over the file."""

import io
import os
import re
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

_LINE = re.compile(
    r"""(?:export\s+)?(?P<name>\w+)\s*=
        (?:\s*'(?P<single>.*?)' | \s*"(?P<double>(?:\\.|[^"\\])*)" | (?!\s*['"])(?P<bare>.*?))
        (?:(?:\s+|(?<=['"])(?=\#\s))\#.*)?""",
    re.VERBOSE | re.ASCII,
)


def load(project_folder: Path) -> None:
    if named := os.environ.get("RELAY_ENV_FILE"):
        path: Path | None = Path(named)
    else:
        path = next((path for path in (Path(".env"), project_folder / ".env") if path.is_file()), None)
    if path is None:
        return
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ImproperlyConfigured(f"{path} cannot be read: {error.strerror}. Check RELAY_ENV_FILE.") from None
    except UnicodeDecodeError:
        raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    # django-environ drops a line with spaces around `=`, logging its secret, and keeps trailing comments.
    lines = (f"{name}='{value}'" for name, value in parse(text, str(path)).items())
    environ.Env.read_env(io.StringIO("\n".join(lines)))


def parse(text: str, origin: str) -> dict[str, str]:
    values = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)):
            named = re.match(r"(?:export\s+)?(\w+)\s*[=:]", line)
            raise ImproperlyConfigured(
                f"{origin}, line {number}: write {named[1] if named else 'NAME'}=value on one line, "
                "and close any quote that you open."
            )
        quoted = match["single"] or re.sub(r'\\(["\\$])', r"\1", match["double"] or "")
        values[match["name"].upper()] = quoted or (match["bare"] or "").strip()
    return values
