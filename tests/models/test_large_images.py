import io

import pytest
from PIL import Image

from swarmrun.common import limited_subprocess
from swarmrun.models.media import media_parts


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_a_large_image_is_turned_and_shrunk_without_many_copies(monkeypatch, kind):
    # The image takes 96 MB, so this is too little for three copies and the interpreter.
    monkeypatch.setattr(limited_subprocess, "BASE_BYTES", 280 * 2**20)
    image, exif = Image.new("RGBA", (6000, 4000)), Image.Exif()
    image.paste("black", (0, 0, 3000, 4000))
    exif[0x0112] = 6
    image.save(content := io.BytesIO(), kind, exif=exif, compression="tiff_lzw", compress_level=1)
    subprocess = limited_subprocess.LimitedSubprocess()
    try:
        (part,) = media_parts(subprocess, content.getvalue(), "hash")
    finally:
        subprocess.close()
    sent = Image.open(io.BytesIO(part.content)).convert("L")
    assert (sent.size, sent.getpixel((600, 100)), sent.getpixel((600, 1900))) == ((1333, 2000), 0, 255)
