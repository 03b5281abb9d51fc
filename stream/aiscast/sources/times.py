"""Times, zones and date orders that the user names, or has to."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from aiscast.errors import UserError


def parse_time(text: str) -> int:
    """Unix milliseconds of an ISO 8601 time. One with no zone is UTC."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"{text!r} is not an ISO 8601 time, such as 2020-12-05T00:00Z") from None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def parse_zone(name: str) -> tzinfo:
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"--tz {name} is not a zone, such as Europe/Paris or +01:00") from None


def ambiguous_dates(name: str, example: str) -> UserError:
    return UserError(
        f"{name}: the date in {example!r} is ambiguous: it could be day-first or month-first. "
        "Say which with --columns dates=day-first or --columns dates=month-first"
    )
