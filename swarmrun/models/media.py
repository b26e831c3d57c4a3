"""Turns an image, a PDF or a recording into the parts of a message.

A PDF always goes as an image and the text of each page. The vendors make the same of one, every server that
takes images takes it, and its tokens can be bounded before the call.
"""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from swarmrun.common.extras import require
from swarmrun.common.limited_subprocess import LimitedSubprocess, ResourceLimits, Unreadable
from swarmrun.errors import InputError
from swarmrun.prompts.messages import AudioPart, ImagePart, Part, TextPart
from swarmrun.prompts.templates import fence
from swarmrun.storage.attachment_folder import MAX_IMAGES

if TYPE_CHECKING:
    from PIL.Image import Image

# Anthropic's limits are the strictest: this side for an image, and 5 MB as base64.
MAX_SIDE, _MAX_IMAGE_BYTES = 2000, 3_700_000
MAX_PIXELS = 120_000_000
_PAGE_SCALE = 150 / 72  # A PDF is measured in 72nds of an inch, and small print is clear at 150 dots.
_SENT_AS_IS = {"JPEG": "image/jpeg", "PNG": "image/png", "WEBP": "image/webp"}
_FORMATS = (*_SENT_AS_IS, "GIF", "BMP", "TIFF")
_AUDIO_TYPES = {"audio/mpeg": "audio/mp3", "audio/wav": "audio/wav"}
_ORIENTATION = 0x0112
_STRIP_PIXELS = 4_000_000

# A part's bytes travel beside it, since they are not among its fields.
_Found = Iterator[tuple[Part, bytes]]


def media_parts(
    subprocess: LimitedSubprocess, content: bytes, sha256: str, *, sizes_only: bool = False
) -> list[Part]:
    """Raises ValueError for an unusable file, with a message that reads on from the file's name."""
    for module in ("PIL", "pypdfium2", "tinytag"):
        require(module, "documents", "Attaching files")
    try:
        found = subprocess.run(ResourceLimits.of(len(content), 3), _read, content, sha256, sizes_only)
        return [part if isinstance(part, TextPart) else part.holding(sent) for part, sent in found]
    except (InputError, Unreadable) as error:
        raise ValueError(str(error)) from None


def _read(content: bytes, sha256: str, sizes_only: bool) -> _Found:
    from PIL import Image, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS takes its place, with a clearer message.
    if content.lstrip().startswith(b"%PDF-"):
        yield from _pdf_pages(content, sha256, sizes_only)
        return
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        yield from _frames(image, content, sha256, sizes_only)
    except UnidentifiedImageError:
        yield _recording(content, sha256), content
    except (OSError, SyntaxError) as error:
        raise InputError(f"is a damaged image: {error}") from None


def _frames(image: "Image", content: bytes, sha256: str, sizes_only: bool) -> _Found:
    # A TIFF's frames are the pages of a scan or a fax. Those of other formats are an animation.
    frames = getattr(image, "n_frames", 1)
    pages = frames if image.format == "TIFF" else 1
    _check_pages(pages)
    # A camera's MPO file has further views of the same picture.
    if frames > pages and image.format != "MPO":
        raise InputError(f"is an animation of {frames} frames; attach the frames that matter as images")
    for page in range(pages):
        image.seek(page)
        if image.width * image.height > MAX_PIXELS:
            raise InputError(f"has {image.width:,} by {image.height:,} pixels, over {MAX_PIXELS:,}")
        key, size, as_is = f"{sha256}/{page + 1}", _fitted(*image.size), _SENT_AS_IS.get(image.format or "")
        if sizes_only:
            yield ImagePart(key, "", *size), b""
            continue
        fits = size == image.size and len(content) <= _MAX_IMAGE_BYTES
        # Models ignore the tag with which a camera says that it was held sideways.
        is_upright = image.getexif().get(_ORIENTATION, 1) == 1
        is_plain = frames == 1 and image.mode in ("RGB", "L", "P", "1") and not image.has_transparency_data
        if as_is and fits and is_upright and is_plain:
            image.draft(None, (1, 1))  # A JPEG is checked far faster at a small scale.
            image.load()
            yield ImagePart(key, as_is, *size), content
        else:
            image.draft(None, size)
            yield _encoded(image, key)


def _pdf_pages(content: bytes, sha256: str, sizes_only: bool) -> _Found:
    from pypdfium2 import PdfDocument, PdfiumError

    try:
        with closing(PdfDocument(content)) as pdf:
            _check_pages(len(pdf))
            pdf.init_forms()  # Without this, what was typed into a form is not drawn.
            for number, page in enumerate(pdf, 1):
                with closing(page):
                    yield from _pdf_page(page, f"{sha256}/{number}", sizes_only)
    except PdfiumError as error:
        raise InputError(f"cannot be read as a PDF: {error}") from None


def _pdf_page(page: Any, key: str, sizes_only: bool) -> _Found:
    width, height = page.get_size()
    scale = min(_PAGE_SCALE, MAX_SIDE / max(width, height))
    if sizes_only:
        yield ImagePart(key, "", *_fitted(width * scale, height * scale)), b""
    else:
        yield _encoded(page.render(scale).to_pil(), key)
    with closing(page.get_textpage()) as layer:
        if text := layer.get_text_bounded().strip():
            yield TextPart(fence(text.replace("\r\n", "\n"))), b""


def _recording(content: bytes, sha256: str) -> AudioPart:
    from tinytag import TinyTag, TinyTagException

    try:
        found = TinyTag.get(file_obj=io.BytesIO(content), tags=False)
        if found.duration and (media_type := _AUDIO_TYPES.get((found.mime_type or "").partition(";")[0])):
            return AudioPart(sha256, media_type, found.duration)
    except TinyTagException:
        pass
    raise InputError("is damaged, or is not a PNG, JPEG, WebP, GIF, BMP, TIFF, PDF, WAV or MP3 file")


def _shrunk(image: "Image") -> "Image":
    """Narrows the image a strip at a time, since a second copy of a large one would not fit in memory."""
    from PIL import Image

    (width, height), rows = _fitted(*image.size), max(1, _STRIP_PIXELS // image.width)
    narrow = Image.new("RGB", (width, image.height))
    for top in range(0, image.height, rows):
        strip = _opaque(image.crop((0, top, image.width, min(top + rows, image.height))))
        narrow.paste(strip.resize((width, strip.height), Image.Resampling.LANCZOS), (0, top))
    return narrow.resize((width, height), Image.Resampling.LANCZOS)


def _opaque(image: "Image") -> "Image":
    from PIL import Image

    if image.mode.startswith("I;16"):  # Converting would turn all but the darkest greys to white.
        image = image.convert("I").point(lambda grey: grey / 256)
    # Servers drop transparency, which leaves black text on black.
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _encoded(image: "Image", key: str) -> tuple[ImagePart, bytes]:
    from PIL import ImageOps

    image.load()  # Loading turns a TIFF upright, which changes its size and removes its tag.
    drawn = _shrunk(image)
    drawn.getexif()[_ORIENTATION] = image.getexif().get(_ORIENTATION, 1)
    ImageOps.exif_transpose(drawn, in_place=True)
    for quality in (90, 60):
        drawn.save(encoded := io.BytesIO(), "JPEG", quality=quality)
        if encoded.tell() <= _MAX_IMAGE_BYTES:
            break
    return ImagePart(key, "image/jpeg", *drawn.size), encoded.getvalue()


def _fitted(width: float, height: float) -> tuple[int, int]:
    scale = min(1, MAX_SIDE / max(width, height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def _check_pages(pages: int) -> None:
    if pages > MAX_IMAGES:
        raise InputError(f"has {pages:,} pages, and a call takes at most {MAX_IMAGES}; split it")
