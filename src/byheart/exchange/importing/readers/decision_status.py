"""Whether a decision record still holds, however it states its status."""

import re
from collections.abc import Iterator

from byheart.front_matter import Page

_STATUS = r"(?:status|state|estado|estatus|statut|état|zustand|状态|狀態|状態|ステータス|状況)"
_STATUS_NAME = re.compile(
    rf"(?:\d[\d.]* )?(?:(?:adr|decision|current)[ _-])?{_STATUS}(?: .{{0,20}})?"
)
_STATED = re.compile(rf"(?:^|[|·•;,—] ?)\W*(?:\w+ )?{_STATUS} ?[:：=–—-]\s*(.*)")
_RETIRED = re.compile(
    r"\b(?:super[sc]eded|deprecated|rejected|withdrawn|obsoleted?|replaced|retired|abandoned|revoked"
    r"|reverted|reversed|declined|cancell?ed|outdated|overturned|dropped|archived|not accepted"
    r"|no longer|(?:reemplazad|sustituid|substituíd|superad|obsolet|rechazad|retirad|descartad"
    r"|derogad|deprecad)[ao]|ersetzt|abgelöst|veraltet|überholt|abgelehnt|verworfen|zurückgezogen"
    r"|obsolet|obsolète|caduque?|(?:remplacé|rejeté|déprécié|abandonné|retiré|refusé|annulé)e?)\b"
    r"|废弃|弃用|废止|作废|过时|否决|拒绝|撤[回销]|[已被].{0,30}(?:取代|替代|替换)"
    r"|廃止|非推奨|却下|棄却|破棄|撤回|取り下げ|不採用|置換済|置き換え(?:済|られ|$)|置換$|により置"
)
_ACCEPTED = re.compile(
    r"\W*(?:accepted|approved|active|adopted|implemented|proposed|draft|amended|aceptad|aprobad"
    r"|propuest|akzeptiert|angenommen|accepté|approuvé|已?(?:接受|采纳|通过|批准)|承認|採用|採択)"
)
_SUCCESSOR = re.compile(
    r"(?:^|[(,;.:→>—–|-] ?|\b(?:now|later|then|but|been|is) )"
    r"(?:super[sc]eded|replaced|obsoleted|deprecated)(?: by\b| on\b| in favou?r\b|\W*$| ?\(?\d)"
)
_IN_PART = re.compile(
    r"\bpart(?:ly|ially|ial)\b|\bin part\b|parcial|teilweise|partiel|en partie|部分|一部"
    r"|\bnot super"
)
_NO_ONE = re.compile(r"\W*(?:n/?a|none|null|nil|no|false|nothing|tbd)?\W*")
_SUCCESSOR_FIELD = re.compile(r"\W*(?:super[sc]eded|replaced)[ _-]?by\b ?[:：|]?(.*)")
_STRUCK_OUT = re.compile(r"~~+[^~]*+~~+|<(s|del|strike)>[^<]*+</\1>")
_BADGE = re.compile(r"!\[[^\]]*+\]\([^)\s]*/badge/status-([\w%]+)[^)]*+\)")
_MARKUP = re.compile(r"[*`]|(?<!\w)_+|_+(?!\w)|\]\([^()]*+\)|\[|</?\w++>")
_STRUCK = "∅"
_LONGEST_LINE = 400
_HEAD_LINES = 40


def is_retired(page: Page) -> bool:
    """Superseded, deprecated or rejected as a whole. One superseded in part still holds."""
    fields = [f"{key}: {', '.join(page.names(key))}" for key in page.fields]
    body = re.sub(r"(?s)<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)", "", page.body)
    lines = [_plain(line) for line in body.splitlines() if line.strip()]
    sections = [place for place, line in enumerate(lines) if line.startswith("##")]
    head = lines[: min(next(iter(sections), _HEAD_LINES), _HEAD_LINES)]
    stated = [_plain(line) for line in fields]
    if any(map(_names_successor, stated + head)) or any(map(_is_banner, head)):
        return True
    status = next(_statuses(stated), None) or next(_statuses(lines), [])
    return _says_retired(status)


def _plain(line: str) -> str:
    line = _BADGE.sub(r"status: \1", line[:_LONGEST_LINE].casefold())
    return " ".join(_MARKUP.sub("", _STRUCK_OUT.sub(_STRUCK, line)).split())


def _statuses(lines: list[str]) -> Iterator[list[str]]:
    """The lines of each statement of a status: in a section, a table or a labelled line."""
    for place, line in enumerate(lines):
        cells = _cells(line)
        column = next((n for n, cell in enumerate(cells) if _STATUS_NAME.fullmatch(cell)), None)
        below = lines[place + 1 : place + 9]
        if len(cells) > 1 and column is not None:
            is_header = len(below) > 1 and not below[0].strip("|-: ")
            beside = cells[column + 1 : column + 2]
            is_value = any(_RETIRED.search(one) or _ACCEPTED.match(one) for one in beside)
            rows = [_cells(row) for row in _until(below[1:], r"[^|]*$")]
            # Several rows are a history if they have dates, and else a table of other things.
            is_record = len(rows) == 1 or any(re.search(r"\d{4}", "".join(row)) for row in rows)
            if not is_header or is_value:
                yield beside
            elif is_record:
                yield rows[-1][column : column + 1]
        elif (stated := _STATED.search(line)) and stated[1]:
            yield [re.split(r"[|·•]", stated[1])[0]]
        elif _STATUS_NAME.fullmatch(line.strip("#>-:： ")):
            yield _until([one for one in below if one.strip("-=")], "#")


def _cells(line: str) -> list[str]:
    return [cell.strip(" :：") for cell in line.strip("|").split("|")]


def _until(lines: list[str], start: str) -> list[str]:
    return lines[: next((n for n, line in enumerate(lines) if re.match(start, line)), None)]


def _says_retired(status: list[str]) -> bool:
    whole = [line for line in status if not _IN_PART.search(line)]
    if not whole or _IN_PART.search(status[0]):
        return False
    first, *later = whole
    if _STRUCK in first and not re.search(r"[^\W\d]", first):
        return not (later and _ACCEPTED.match(later[0])) or _says_retired(later)
    # "Accepted, replaces the deprecated one" is about another record.
    if _ACCEPTED.match(first) or re.match(r"\W*(?:super[sc]edes|replaces)", first):
        is_retired = bool(_SUCCESSOR.search(first)) and not re.search(r"super[sc]edes", first)
    else:
        is_retired = bool(_RETIRED.search(first))
    return is_retired or any(map(_opens_with_retirement, later))


def _opens_with_retirement(line: str) -> bool:
    if field := _SUCCESSOR_FIELD.match(line):
        return not _NO_ONE.fullmatch(field[1])
    found = _RETIRED.match(re.sub(r"^[\W\d]*", "", line))
    rest = found.string[found.end() :] if found else ""
    return bool(found) and bool(re.match(r"$| ?[^\w\s]| \d| (?:by|on|in fav|por|durch|par)", rest))


def _names_successor(line: str) -> bool:
    field = _SUCCESSOR_FIELD.match(line)
    return bool(field and not _NO_ONE.fullmatch(field[1]) and not _IN_PART.search(line))


def _is_banner(line: str) -> bool:
    """A remark above the first section, or a title that is struck out or labelled."""
    if _IN_PART.search(line):
        return False
    if line.startswith("# "):
        labels = re.findall(r"\(([^()]*)\)|(\w+)\]", line)
        is_struck = _STRUCK in line and not re.search(r"[^\W\d]", line.replace("adr", ""))
        return is_struck or any(_opens_with_retirement(one or other) for one, other in labels)
    if about_itself := re.search(r"this (?:adr|decision|record) (?:is|was|has been) (.*)", line):
        return bool(_RETIRED.match(about_itself[1].removeprefix("now ")))
    return line.startswith(">") and _opens_with_retirement(line)
