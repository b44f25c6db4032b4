"""Single pictures on disk."""

import numpy as np
from PIL import Image, ImageOps

from partwise.core.errors import DataError
from partwise.core.files import PathLike
from partwise.data.frames import as_frame


def read_picture(path: PathLike) -> np.ndarray:
    """Any format that Pillow reads -> [H,W,3] uint8, upright."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            # Pillow would clip 16-bit grey where it should scale it.
            return as_frame(np.asarray(image) >> 8 if image.mode.startswith("I") else np.asarray(image.convert("RGB")))
    except FileNotFoundError:
        raise DataError(f"{path} does not exist; check the path") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} cannot be read as a picture ({error}); save it again as PNG") from error
