"""A user's own mail, as .eml files or mbox files: decoded, and without attachments."""

import email
import email.policy
import re
from collections.abc import Iterable, Iterator
from typing import Any

from bs4 import BeautifulSoup

from helpers.errors import InputError
from helpers.sources import enron, files, limits
from helpers.sources.records import Dropped, Record

_SEPARATOR = re.compile(rb"From \S+ .*\d:\d\d.*\d{4}")
_ESCAPED = re.compile(rb"^>(>*From )")


def is_mbox(start: bytes) -> bool:
    first, _, rest = start.partition(b"\n")
    return first.startswith(b"From ") and enron.looks_like_mail(files.decode(rest))


def messages(lines: Iterable[bytes]) -> Iterator[bytes | None]:
    """Each mail of an mbox. One past the limit comes as None.

    Not `mailbox.mbox`: it needs a plain file, and cuts a mail at any line that starts with From.
    """
    kept: list[bytes] = []
    size, started = 0, False
    for line in lines:
        if not started or _SEPARATOR.match(line[:300]):
            if started:
                yield b"".join(kept) if size <= limits.ITEM_BYTES else None
            kept, size, started = [], 0, True
        elif (size := size + len(line)) <= limits.ITEM_BYTES:
            kept.append(_ESCAPED.sub(rb"\1", line))
    if started:
        yield b"".join(kept) if size <= limits.ITEM_BYTES else None


def _visible_text(html: str) -> str:
    page = BeautifulSoup(f"<div>{html}</div>", "html.parser")
    for hidden in page("title"):
        hidden.decompose()
    for inline in page(["a", "b", "i", "u", "em", "strong", "span", "font"]):
        inline.unwrap()  # It may stand inside a word.
    page.smooth()
    return page.get_text(" ")


def _body(mail: Any) -> str:
    part = mail.get_body(("plain", "html"))
    if part is None:
        return ""
    content = part.get_payload(decode=True) or b""
    try:
        text = content.decode(part.get_content_charset() or "utf-8")
    except (LookupError, ValueError):  # Mail often names the wrong character set.
        text = files.decode(content)
    return _visible_text(text) if part.get_content_subtype() == "html" else text


def parse(content: bytes, filed_in: str, text: str | None, label: str | None) -> Record | Dropped:
    """`text` joins `body` and headers with +. `label` is a header, or else where it was filed."""
    wanted = [name.strip().lower() for name in (text or "body").split("+")]
    if not {"body", "subject"} & set(wanted):
        raise InputError("For mail, --text is `body`, `subject` or `subject+body`.")
    try:
        mail = email.message_from_bytes(
            content.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
        )
        parts = [_body(mail) if name == "body" else str(mail.get(name, "")) for name in wanted]
        return Record(" ".join(parts), str(mail.get(label, "")).strip() if label else filed_in)
    except Exception:  # The header parsers fail in many ways, and deep nesting overflows the stack.
        return Dropped("mail that cannot be parsed")
