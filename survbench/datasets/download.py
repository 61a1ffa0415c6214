"""Checksummed downloads into the user's cache."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from survbench.errors import InputError
from survbench.resources import get_cache_directory

CACHE_ENVIRONMENT_VARIABLE = "SURVBENCH_DATA"


class CohortUnavailableError(InputError):
    """A built-in cohort cannot be loaded: the download failed or an extra is not installed."""


@dataclass(frozen=True)
class CohortDownload:
    name: str
    url: str
    """Base URL of the directory that holds the files."""
    sha256: dict[str, str]
    """Expected checksum by file name."""
    terms: str
    """Licence terms, printed before the download starts."""

    @property
    def directory(self) -> Path:
        try:
            root = os.environ.get(CACHE_ENVIRONMENT_VARIABLE) or get_cache_directory() / "data"
        except OSError:
            raise CohortUnavailableError(
                f"The `{self.name}` cohort is downloaded, and there is no home directory to hold "
                f"it. Set {CACHE_ENVIRONMENT_VARIABLE} to a writable directory."
            ) from None
        return Path(root) / self.name

    def is_cached(self) -> bool:
        return all((self.directory / file_name).is_file() for file_name in self.sha256)

    def fetch_files(self) -> dict[str, Path]:
        """Return verified paths by file name, downloading any file that is absent or corrupt."""
        import pooch

        if not self.is_cached():
            print(f"Downloading {self.name} from {self.url}\n{self.terms}", file=sys.stderr)
        pooch.get_logger().setLevel("WARNING")
        cache = pooch.create(self.directory, self.url, registry=self.sha256)
        try:
            return {file_name: Path(cache.fetch(file_name)) for file_name in self.sha256}
        except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong checksum
            cause = "checksum mismatch" if type(error) is ValueError else "download failed"
            raise CohortUnavailableError(
                f"The `{self.name}` cohort could not be fetched ({cause}: "
                f"{type(error).__name__}). If you are offline, download {', '.join(self.sha256)} "
                f"from {self.url} on another machine, and put them in {self.directory}."
            ) from None
