"""Paths of the bundled configs and cohorts, in an installed wheel or a source checkout."""

from pathlib import Path

from platformdirs import user_cache_path

_PACKAGE_DIRECTORY = Path(__file__).parent
_WHEEL_RESOURCES = _PACKAGE_DIRECTORY / "shipped_files"
_ROOT = _WHEEL_RESOURCES if _WHEEL_RESOURCES.is_dir() else _PACKAGE_DIRECTORY.parent

CONFIG_DIRECTORY = _ROOT / "configs"
DATA_DIRECTORY = _ROOT / "data"


def get_cache_directory() -> Path:
    """Return the user's cache directory. Raise `OSError` if the user has no home directory."""
    try:
        return user_cache_path("survbench")
    except RuntimeError as error:
        raise OSError(str(error)) from None
