"""Why a request, an event or a change was refused. Importing this needs no Django."""


class Refusal(ValueError):
    """Input that the relay does not accept.

    `code` and `status` are those of the API's reply. `field` is empty unless one field is at fault.
    """

    code, status = "invalid_request", 400
    field = ""
    headers: dict[str, str] = {}

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code or self.code
        self.problem = message

    @property
    def sentence(self) -> str:
        """The problem as a form shows it: without the field's name, translated, and with a capital letter."""
        from relay.languages import translate_reason  # it needs Django

        problem = translate_reason(self.problem)
        return problem[:1].upper() + problem[1:]


class Invalid(Refusal):
    """One field is at fault, and the message starts with its name."""

    def __init__(self, field: str, problem: str, code: str = "") -> None:
        super().__init__(f"{field}: {problem}", code)
        self.field, self.problem = field, problem


class UnknownAccount(Invalid):
    """An event names an account that does not exist."""


class UnknownType(Invalid):
    """An event has a type that is not in the catalogue."""


class Forbidden(Refusal):
    """The caller's key or token does not allow this."""

    code, status = "forbidden", 403


class Conflict(Refusal):
    """The request is valid, but what is stored does not allow it."""

    status = 409


class FieldConflict(Conflict):
    """A field's value conflicts with what is stored. Like `Invalid`, it has `field` and `problem`."""

    def __init__(self, field: str, problem: str, code: str) -> None:
        super().__init__(f"{field}: {problem}", code)
        self.field, self.problem = field, problem


class TooLarge(Refusal):
    """The input is past a limit on its size."""

    code, status = "too_large", 413


class TooManyCalls(Refusal):
    """The account has used up its calls for this minute."""

    code, status = "too_many_requests", 429

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.headers = {"Retry-After": str(retry_after)}
