"""Fetching models from the Hugging Face hub, once."""

import os
import sys
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from ringfence import RingfenceError
from ringfence.common.switches import as_path


class ModelUnavailable(RingfenceError):
    pass


def cache_folder() -> Path:
    if given := os.environ.get("RINGFENCE_CACHE"):
        return as_path("RINGFENCE_CACHE", given)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringfence"


def fetch(repository: str, name: str) -> Path:
    """The hub's client shows the progress bar, and names a file only once it is whole."""
    path = cache_folder() / repository / name
    if not path.is_file():
        from huggingface_hub import constants, hf_hub_download

        constants.HF_HUB_DISABLE_TELEMETRY = True  # it reads its variable once, perhaps before we were imported
        print(f"Downloading {name} from {repository} to {cache_folder()}", file=sys.stderr)
        try:
            hf_hub_download(repository, name, local_dir=cache_folder() / repository)
        except Exception as error:  # the client's errors share no base class
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise ModelUnavailable(f"Cannot download {name} from huggingface.co/{repository} ({cause}).") from None
    return path


def fetch_folder(repository: str, name: str) -> Path:
    """The folder inside a zip file of the same name."""
    folder = cache_folder() / PurePosixPath(name).stem
    if not folder.is_dir():
        archive = fetch(repository, name)
        try:
            with tempfile.TemporaryDirectory(dir=folder.parent) as draft, zipfile.ZipFile(archive) as packed:
                packed.extractall(draft)
                (Path(draft) / folder.name).rename(folder)
        except (zipfile.BadZipFile, zlib.error, OSError) as error:
            if not folder.is_dir():  # another process may have got there first
                raise ModelUnavailable(f"Cannot unpack {name} ({error}). Try again.") from None
        finally:
            archive.unlink(missing_ok=True)
    return folder
