"""Downloads that never prompt. They go to a draft folder, which the caller moves into place when all is there."""

import logging
import zipfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pooch
import requests

from dglgcl._utils.errors import InputError
from dglgcl._utils.files import drafting, writing
from dglgcl._utils.progress import Progress


def download_file(url: str, destination: Path, progress: Progress, sha256: str | None = None) -> None:
    bar = SimpleNamespace(reset=lambda: None, close=lambda: None)

    def on_response(response: requests.Response, **_: Any) -> None:
        if url.startswith("https:") and not response.url.startswith("https:"):
            raise InputError(f"{url} leads to an address without HTTPS, so it was not downloaded")
        size = int(response.headers.get("Content-Length", 0)) or None
        bar.update = stack.enter_context(progress.task(f"Downloading {destination.name}", size))

    downloader = pooch.HTTPDownloader(bar, chunk_size=2**20, timeout=60, hooks={"response": on_response})
    with writing(destination), ExitStack() as stack:
        stack.callback(pooch.get_logger().setLevel, pooch.get_logger().level)
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            pooch.retrieve(url, sha256, destination.name, destination.parent, downloader=downloader)
        except requests.RequestException as error:
            cause = error if isinstance(error, requests.HTTPError) else type(error).__name__
            advice = "if you have the data, set --root to its folder"
            raise InputError(f"could not download {url} ({cause}); {advice}") from error
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"the download from {url} is damaged or has changed: its SHA-256 differs") from error
        destination.chmod(destination.parent.stat().st_mode & 0o666)  # Pooch would let nobody else read it.


def download_zipped_folder(url: str, folder: str, destination: Path, progress: Progress, sha256: str | None) -> None:
    with writing(destination), drafting(destination.parent) as drafts:
        download_file(url, drafts / f"{folder}.zip", progress, sha256)
        try:
            with zipfile.ZipFile(drafts / f"{folder}.zip") as contents:
                contents.extractall(drafts)  # It strips ".." and leading slashes from the names.
        except zipfile.BadZipFile as error:
            raise InputError(f"the download from {url} is damaged: {error}") from error
        if not (drafts / folder).is_dir():
            raise InputError(f"the download from {url} has no folder {folder}")
        (drafts / folder).rename(destination)
