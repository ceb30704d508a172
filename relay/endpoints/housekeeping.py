from datetime import datetime


def run(before: datetime) -> None: ...


def every_minute() -> None: ...
