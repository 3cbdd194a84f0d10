"""Download a file once: checked, resumable, with progress."""

import time
from pathlib import Path, PurePosixPath
from urllib.parse import urldefrag, urlparse

import requests
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import HTTPError as BrokenStream

from helpers.errors import InputError
from helpers.storage import digests, writing

_ATTEMPTS = 4
# A busy server is asked again, after the time that it names.
_BUSY = Retry(
    _ATTEMPTS,
    connect=0,
    read=0,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    backoff_factor=0.5,
    raise_on_status=False,
)
_CUT = (requests.ConnectionError, requests.Timeout, BrokenStream)


def local_path(location: str, folder: Path) -> Path:
    name = PurePosixPath(urlparse(location).path).name or "download"
    return folder / f"{digests.of_value(location)[:8]}-{name}"


def fetch(location: str, folder: Path, advice: str) -> Path:
    """The file at an address, which may end in `#sha256=DIGEST`. A failure ends with `advice`."""
    address, fragment = urldefrag(location)
    path = local_path(location, folder)
    partial = writing.partial(path)
    expected = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None

    def failure(cause: str) -> InputError:
        return InputError(f"Cannot download {address}: {cause}. {advice}")

    with writing.lock(path):
        if path.is_file():
            return path
        failures = 0
        furthest = _size(partial)
        while True:
            try:
                _continue(address, partial, is_checked=bool(expected))
                break
            except requests.HTTPError as error:
                raise failure(f"the server answered {error.response.status_code}") from None
            except _CUT:
                # Only attempts that bring nothing count, so a flaky line still gets through.
                if _size(partial) <= furthest:
                    failures += 1
                furthest = max(furthest, _size(partial))
                if failures == _ATTEMPTS:
                    cut = "the connection keeps breaking, and the next run goes on from there"
                    raise failure(cut if _size(partial) else "no connection") from None
                time.sleep(0.2 * failures)
            except requests.RequestException as error:
                raise failure(type(error).__name__) from None
        if expected and digests.of_file(partial) != expected.lower():
            partial.unlink()
            _version_file(partial).unlink()
            raise failure("its checksum is wrong")
        partial.rename(path)
    return path


def renew(location: str, folder: Path, advice: str) -> None:
    """Download it again, unless the server vouches that the file is still the same."""
    path = local_path(location, folder)
    if path.is_file():
        try:
            answer = requests.head(location, allow_redirects=True, timeout=60)
        except requests.RequestException:
            raise InputError(f"Cannot ask whether {location} has changed. {advice}") from None
        noted = _version_file(writing.partial(path))
        version = _version(answer)
        if not (version and noted.is_file() and version == noted.read_text("utf-8")):
            path.unlink()
    fetch(location, folder, advice)


def _version(response: requests.Response) -> str:
    tag = response.headers.get("ETag", "W/")  # A weak tag does not vouch for the bytes.
    return str(response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _version_file(partial: Path) -> Path:
    return partial.with_suffix(".version")


def _continue(address: str, partial: Path, is_checked: bool) -> None:
    """Resume only if the server, or else a checksum, can tell that the file is still the same."""
    noted = _version_file(partial)
    version = noted.read_text("utf-8") if noted.is_file() else ""
    have = _size(partial) if version or is_checked else 0
    headers = {"Range": f"bytes={have}-", "If-Range": version or None} if have else {}
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_BUSY))
        headers["Accept-Encoding"] = "identity"
        response = session.get(address, headers=headers, stream=True, timeout=60)
    with response:
        current = _version(response)
        starts_right = response.headers.get("Content-Range", "").startswith(f"bytes {have}-")
        fits = starts_right and version in ("", current)
        if have and (response.status_code == 416 or (response.status_code == 206 and not fits)):
            partial.unlink()
            return _continue(address, partial, is_checked)
        response.raise_for_status()
        if response.status_code != 206:
            partial.write_bytes(b"")
            have = 0
        writing.write_text(noted, current)
        total = have + int(response.headers.get("Content-Length", 0)) or None
        bar = tqdm(desc="download", total=total, initial=have, unit="B", unit_scale=True, delay=1)
        with partial.open("ab") as stream, bar:
            # We asked for no encoding, so one that the server names is the file's own.
            for block in response.raw.stream(1 << 14, decode_content=False):
                bar.update(stream.write(block))
    return None
