"""Recognise a recording's format and read it."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import h5py

from partwise.core.errors import DataError
from partwise.core.files import PathLike
from partwise.data import native
from partwise.data.cswm_hdf5 import read_cswm_hdf5
from partwise.data.episodes import Episodes
from partwise.data.npz import read_npz


def load_episodes(path: PathLike) -> Episodes:
    """Read a native folder, an NPZ archive or a C-SWM/HOWM HDF5 file."""
    path = Path(path)
    if not path.exists():
        raise DataError(f"{path} does not exist; check the path")
    try:
        return _reader_for(path)(path)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} cannot be read, so it may be cut off or damaged ({error}); copy it again") from error


def _reader_for(path: Path) -> Callable[[Path], Episodes]:
    if (path / native.INDEX).is_file():
        return Episodes.open
    if path.is_file() and zipfile.is_zipfile(path):
        return read_npz
    if path.is_file() and h5py.is_hdf5(path):
        return read_cswm_hdf5
    if path.suffix.lower() in (".npz", ".h5", ".hdf5"):
        raise DataError(f"it is cut off, or not really a {path.suffix} file; copy or save it again")
    raise DataError("it is not a recording; give a folder saved by partwise, an NPZ file or a C-SWM/HOWM HDF5 file")
