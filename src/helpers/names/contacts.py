"""Mail addresses, handles, phone numbers and account numbers, found by their shape."""

import re
from collections.abc import Callable, Iterator, Sequence

from phonenumbers import PhoneNumberMatcher
from stdnum import iban, luhn

Span = tuple[int, int]
# These need no check: a mistyped or made-up number may point to someone too.
_SHAPES = {
    "EMAIL": r"(?<![\w.+-])\w(?:[\w.+%&-]|(?<=\w)['’](?=\w)){0,63}"
    r"@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b",
    "HANDLE": r"(?<![\w@])@(?=\w*[^\W\d])\w{2,30}\b",
    "ACCOUNT": r"(?<![\w+])(?:[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?"  # IBAN
    r"|\d{4}(?:[ -]\d{4}){3}|\d{3}([ -])\d\d\1\d{4}"  # Payment card, US social security
    r"|(?:[A-Z]{1,4}-?)?\d{8,19})\b",
    "PHONE": r"(?<![\w.+-])(?:\+\d{1,3}(?:[ .-]?\(?\d\)?){6,13}"  # International
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
    r"|0\d{1,4}[ /-]\d{3,4}[ -]?\d{3,4})(?<=\d)\b",
}
_DIGITS = re.compile(r"(?<![\d$€£])\+?\(?\d[\d ()./-]{6,60}\d(?: ?(?:x|ext\.? ?)\d{1,5})?")
_DATE = re.compile(r"(?<![\d./-])(?:\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1\d{2,4})(?![./-]?\d)")
_CARD = re.compile(r"(?<![\w.])\d{4}([ .-])\d{4,6}(?:\1\d{3,5}){1,3}(?!\d)")
_IBAN = re.compile(r"(?i)\b[a-z]{2}\d\d(?: ?[a-z\d]){11,30}")


def _phones(text: str, regions: Sequence[str]) -> Iterator[Span]:
    """The library is slow, and skips a number that touches a word. So it gets the digits alone."""
    for digits in _DIGITS.finditer(_DATE.sub(lambda date: "|" * len(date[0]), text)):
        for region in regions:
            for number in PhoneNumberMatcher(digits[0], region):
                yield digits.start() + number.start, digits.start() + number.end


def _accounts(text: str, regions: Sequence[str]) -> Iterator[Span]:
    for card in _CARD.finditer(text):
        number = card[0].replace(card[1], "")
        if len(number) >= 13 and luhn.is_valid(number):
            yield card.span()
    for match in _IBAN.finditer(text):
        start, stop = match.span()
        # The pattern runs on into the next words, and the checksum says where to stop.
        for end in range(stop, start + 14, -1):
            if text[end - 1] != " " and iban.is_valid(text[start:end], False):
                yield start, end
                break


_CHECKED: dict[str, Callable] = {"PHONE": _phones, "ACCOUNT": _accounts}


def find(text: str, kinds: Sequence[str], regions: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """The type, start and end of each. They may overlap."""
    for kind, shape in _SHAPES.items():
        if kind not in kinds:
            continue
        yield from ((kind, *match.span()) for match in re.finditer(shape, text))
        if kind in _CHECKED:
            yield from ((kind, *span) for span in _CHECKED[kind](text, regions))
