import io
from typing import Any

from PIL import Image


def image_file(image: Any, kind: str = "PNG", **options: Any) -> bytes:
    """From one of Pillow's images, or an array."""
    file = io.BytesIO()
    picture = image if isinstance(image, Image.Image) else Image.fromarray(image)
    picture.save(file, kind, **options)
    return file.getvalue()
