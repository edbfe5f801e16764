"""Point out columns that suggest a constraint which the call lacks."""

from collections.abc import Mapping

from optsplit.frames.frame import Frame
from optsplit.frames.profile import IDENTIFIER_NAME, Profile
from optsplit.model.request import Request

PEEKED_ROWS, PEEKED_COLUMNS = 2_000, 100  # of the columns that are not read anyway
FEWEST_THINGS = 5
REPEATING = 0.95  # of the rows, at most, are distinct: more than a sketch's error below 1


def find_hints(frame: Frame, request: Request, profiles: Mapping[str, Profile]) -> list[str]:
    if request.constraints["groups"] and request.constraints["time"]:
        return []
    named = set(request.response_keys).union(*request.constraints.values())
    keys = [key for key in frame.header.keys if key not in named]
    unread = [key for key in keys if key not in profiles][:PEEKED_COLUMNS]
    peeked = {
        key: Profile.of(key, column) for key, column in frame.peek(unread, PEEKED_ROWS).items()
    }
    known = {key: each for key in keys if (each := profiles.get(key) or peeked.get(key))}
    hints = []
    repeating = [
        key for key, each in known.items() if IDENTIFIER_NAME.search(key) and _repeats(each)
    ]
    if repeating and not request.constraints["groups"]:
        key = repeating[0]
        hints.append(f"{key!r} repeats. If the model will meet new ones, pass groups={key!r}.")
    dates = [key for key, each in known.items() if each.is_date and not each.is_constant]
    if dates and not request.constraints["time"]:
        key = dates[0]
        hints.append(
            f"{key!r} holds dates. If the model will predict the future, pass time={key!r}."
        )
    return hints


def _repeats(profile: Profile) -> bool:
    return FEWEST_THINGS <= (profile.distinct or 0) <= REPEATING * profile.present
