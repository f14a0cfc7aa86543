"""Downloads that never prompt, and never leave part of a file."""

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import requests

from ..errors import InputError
from ..files import atomically, drafting, writing
from ..progress import task

_TIMEOUT_SECONDS = 60


def download_file(url: str, destination: Path, sha256: str | None = None) -> None:
    digest = hashlib.sha256()
    try:
        with atomically(destination) as draft, requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            if url.startswith("https:") and not all(
                one.url.startswith("https:") for one in [*response.history, response]
            ):
                raise InputError(f"{url} leads to an address without HTTPS, so it was not downloaded")
            size = int(response.headers.get("Content-Length", 0)) or None
            with draft.open("wb") as file, task(f"Downloading {destination.name}", size) as advance:
                for chunk in response.iter_content(2**20):  # urllib3 raises if the body ends early.
                    digest.update(chunk)
                    advance(file.write(chunk))
            if sha256 not in (None, digest.hexdigest()):
                raise InputError(f"the download from {url} is damaged or has changed: its SHA-256 is not {sha256}")
    except requests.RequestException as error:
        cause = error if isinstance(error, requests.HTTPError) else type(error).__name__
        raise InputError(
            f"could not download {url} ({cause}); if you have the data, set --root to its folder"
        ) from error


def download_files(base_url: str, names: Sequence[str], destination: Path) -> None:
    for name in names:
        download_file(f"{base_url}/{name}", destination / name)


def download_zipped_folder(url: str, folder_in_archive: str, destination: Path, sha256: str | None = None) -> None:
    with writing(destination), drafting(destination.parent) as drafts:
        archive, unpacked = drafts / f"{folder_in_archive}.zip", drafts / "unpacked"
        download_file(url, archive, sha256)
        try:
            with zipfile.ZipFile(archive) as contents:
                contents.extractall(unpacked)  # It strips ".." and leading slashes from the names.
        except zipfile.BadZipFile as error:
            raise InputError(f"the download from {url} is damaged: {error}") from error
        if not (unpacked / folder_in_archive).is_dir():
            raise InputError(f"the download from {url} has no folder {folder_in_archive}")
        (unpacked / folder_in_archive).rename(destination)
