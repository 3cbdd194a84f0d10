"""A user's own mail, as .eml files or mbox files: decoded, and without attachments."""

import email
import email.policy
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

import webencodings
from bs4 import BeautifulSoup

from entleak.readers import enron
from entleak.readers.records import Dropped, Reading, Record
from helpers.errors import InputError
from helpers.sources import files, limits

_SEPARATOR = re.compile(rb"From \S+ .*\d:\d\d.*\d{4}")
_UNDATED = re.compile(rb"From \S*\s*\n[\w-]+: ")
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
    for line, following in itertools.pairwise(itertools.chain(lines, [b""])):
        if not started or _SEPARATOR.match(line[:300]) or _UNDATED.match(line + following[:80]):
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


def _body(part: Any, encoding: str | None) -> str:
    """All the text that a mail program shows."""
    if part.is_attachment():
        return ""
    if part.is_multipart():
        texts = (_body(one, encoding) for one in part.get_payload())
        if part.get_content_subtype() == "alternative":  # The plainest comes first.
            return next(filter(str.strip, texts), "")
        return "\n".join(texts)
    if part.get_content_type() not in ("text/plain", "text/html"):
        return ""
    # As in a browser, `iso-8859-1` means Windows-1252. `us-ascii` is only what a mailer assumes.
    named = webencodings.lookup(part.get_content_charset("").replace("us-ascii", ""))
    text = files.decode(part.get_payload(decode=True), encoding or named and named.codec_info.name)
    return _visible_text(text) if part.get_content_subtype() == "html" else text


def parse(content: bytes, reading: Reading) -> Record | Dropped:
    """`text` joins `body` and headers with +. A `label` that is no number names a header."""
    wanted = [name.strip().lower() for name in (reading.text or "body").split("+")]
    if not {"body", "subject"} & set(wanted):
        raise InputError("For mail, --text is `body`, `subject` or `subject+body`.")
    try:
        content = re.sub(enron.BANNER.encode(), b"", content.removeprefix(b"\xef\xbb\xbf"))
        mail = email.message_from_bytes(content, policy=email.policy.default)
        parts = [_body(mail, reading.encoding) if n == "body" else mail.get(n, "") for n in wanted]
        return Record(" ".join(map(str, parts)), str(mail.get(reading.label or "", "")).strip())
    except Exception:  # The header parsers fail in many ways, and deep nesting overflows the stack.
        return Dropped("mail that cannot be parsed")
