"""Finding the files of a public data set, and fetching those that are not there yet."""

import gzip
import hashlib
import os
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pooch
from filelock import FileLock
from requests import RequestException

TIMEOUT_SECONDS = 30


class DataError(OSError):
    """A data file is missing and cannot be fetched, or is not the file that it should be."""


@dataclass(frozen=True)
class Source:
    """A file called ``name`` in the data folder, and the address that it comes from.

    ``md5`` is that of the content, after gzip if the name ends in .gz, so that a copy which was
    compressed anew still passes. It is None if the publisher gives no checksum. An address that
    ends in .tar.gz is an archive with ``name`` as a member; another that ends in .gz where the
    name does not is decompressed.
    """

    name: str
    url: str
    md5: str | None

    @property
    def path(self) -> Path:
        return data_folder() / self.name

    def read(self) -> bytes:
        """The verified and decompressed content, downloaded first if need be."""
        if not self.path.exists():
            self._download()
        return self._content(self.path, f"Delete {self.path} to have it downloaded again.")

    def _content(self, path: Path, remedy: str) -> bytes:
        content = path.read_bytes()
        try:
            content = gzip.decompress(content) if self.name.endswith(".gz") else content
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(f"{self.name} is damaged: {error}. {remedy}") from None
        if self.md5 not in (None, hashlib.md5(content, usedforsecurity=False).hexdigest()):
            raise DataError(f"{self.name} does not have the MD5 checksum {self.md5}. {remedy}")
        return content

    def _download(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        folder = data_folder()
        with FileLock(folder / ".download.lock"), TemporaryDirectory(dir=folder) as scratch:
            if self.path.exists():
                return
            fetched = self._fetch(Path(scratch))
            self._content(fetched, f"{self.url} did not send the expected file.")
            # An archive brings this file's neighbours too, which are verified when they are read.
            for file in fetched.parent.iterdir():
                if not (self.path.parent / file.name).exists():
                    file.replace(self.path.parent / file.name)

    def _fetch(self, scratch: Path) -> Path:
        packed, file = scratch / "download", scratch / "unpacked" / self.name
        file.parent.mkdir(parents=True)
        is_archive = self.url.endswith(".tar.gz")
        is_compressed = self.url.endswith(".gz") and not self.name.endswith(".gz")
        try:
            pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT_SECONDS)(self.url, packed, None)
            if is_archive:
                _unpack_beside(file, packed)
            elif is_compressed:
                file.write_bytes(gzip.decompress(packed.read_bytes()))
            else:
                packed.replace(file)
        except (RequestException, tarfile.TarError, gzip.BadGzipFile, EOFError) as error:
            step = "unpack it so as to get" if is_archive or is_compressed else "save it as"
            raise DataError(
                f"{self.name} is missing, and could not be downloaded ({type(error).__name__}). "
                f"Get {self.url} and {step} {self.path}, or set RATIOLEARN_DATA to a folder that "
                "has it."
            ) from None
        return file


def _unpack_beside(file: Path, packed: Path) -> None:
    """Only the members' last names are used, so that none can land outside the folder."""
    with tarfile.open(packed) as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                file.with_name(Path(member.name).name).write_bytes(content.read())


def data_folder() -> Path:
    """``RATIOLEARN_DATA`` if it is set, and otherwise the user's cache."""
    return Path(os.environ.get("RATIOLEARN_DATA") or pooch.os_cache("ratiolearn")).expanduser()
