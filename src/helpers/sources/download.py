"""Download a file once: checked, resumable, with progress."""

import time
from pathlib import Path, PurePosixPath
from urllib.parse import urldefrag, urlparse

import requests
from tqdm import tqdm

from helpers.errors import InputError
from helpers.storage import digests, store

_ATTEMPTS = 4
_CUT = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def local_path(location: str, folder: Path) -> Path:
    name = PurePosixPath(urlparse(location).path).name or "download"
    return folder / f"{digests.of_value(location)[:8]}-{name}"


def fetch(location: str, folder: Path, advice: str) -> Path:
    """The file at an address, which may end in `#sha256=DIGEST`. A failure ends with `advice`."""
    address, fragment = urldefrag(location)
    path = local_path(location, folder)
    partial = store.partial(path)

    def failure(cause: str) -> InputError:
        return InputError(f"Cannot download {address}: {cause}. {advice}")

    with store.lock(path):
        if path.is_file():
            return path
        failures = 0
        while True:
            before = _size(partial)
            try:
                _continue(address, partial)
                break
            except requests.HTTPError as error:
                raise failure(f"the server answered {error.response.status_code}") from None
            except _CUT:
                # Only attempts that bring nothing count, so a flaky line still gets through.
                failures += _size(partial) <= before
                if failures == _ATTEMPTS:
                    cut = "the connection keeps breaking, and the next run goes on from there"
                    raise failure(cut if _size(partial) else "no connection") from None
                time.sleep(0.2 * failures)
            except requests.RequestException as error:
                raise failure(type(error).__name__) from None
        expected = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None
        if expected and digests.of_file(partial) != expected.lower():
            partial.unlink()
            raise failure("its checksum is wrong")
        partial.rename(path)
    return path


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _continue(address: str, partial: Path) -> None:
    have = _size(partial)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(address, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == 416 and have:  # Nothing lies past what we have: start again.
            partial.unlink()
            return _continue(address, partial)
        response.raise_for_status()
        have = have if response.status_code == 206 else 0
        total = have + int(response.headers.get("Content-Length", 0)) or None
        bar = tqdm(desc="download", total=total, initial=have, unit="B", unit_scale=True, delay=1)
        with partial.open("ab" if have else "wb") as stream, bar:
            for block in response.iter_content(1 << 14):
                bar.update(stream.write(block))
    return None
