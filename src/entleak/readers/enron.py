"""Raw mail, as in the Enron corpus: a body, and the name of the folder that it was filed in."""

import re
from email.parser import HeaderParser
from pathlib import Path, PurePosixPath

from entleak.readers import archives
from entleak.readers.records import Dropped, Record, Rows
from helpers.sources import files

_HEADER = re.compile(r"(?im)^(message-id|from|date|subject):")
# Exchange puts this line among the headers, where it would seem to end them.
BANNER = r"(?m)^Microsoft Mail Internet Headers Version [\d.]+[ \t]*\r?\n"
MARKS = re.compile(r"(?im)^x-folder:|JavaMail\.evans@thyme")


def looks_like_mail(content: str) -> bool:
    headers = re.split(r"\r?\n\r?\n", re.sub(BANNER, "", content[:20_000]), maxsplit=1)[0]
    return bool(re.match(r"[\w-]+:", headers) and _HEADER.search(headers))


def is_enron(content: str, dataset: str) -> bool:
    """Its mail is read by the paper's rules, and anyone else's as a mail program would."""
    return looks_like_mail(content) and (dataset == "enron" or bool(MARKS.search(content)))


def parse_mail(content: str, name: PurePosixPath) -> Record | Dropped:
    """The body stays undecoded (quoted-printable and all), as the paper's authors read it."""
    if not looks_like_mail(content):
        return Dropped("not a mail")
    mail = HeaderParser().parsestr(content)
    folder = " ".join(str(mail.get("X-Folder", "")).split()).rstrip("\\/")
    return Record(str(mail.get_payload()), re.split(r"[\\/]", folder)[-1] or name.parent.name)


def read_mail_files(path: Path) -> Rows:
    for name, content in archives.members(path):
        yield Dropped("too large") if content is None else parse_mail(files.decode(content), name)
