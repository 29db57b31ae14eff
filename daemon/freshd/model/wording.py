"""What the parts say to a person in the same way."""

from collections.abc import Callable

OnProgress = Callable[[str, float, float], None]  # (what, done, total)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
