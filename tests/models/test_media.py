"""What becomes of an image, a PDF or a recording before it is sent."""

import io

import pytest
from PIL import Image

from swarmrun.common.limited_subprocess import LimitedSubprocess
from swarmrun.models.media import media_parts
from tests.support.documents import pdf
from tests.support.media import image, recording, scan


@pytest.fixture(scope="module")
def parts():
    subprocess = LimitedSubprocess()
    yield lambda content, **options: media_parts(subprocess, content, "hash", **options)
    subprocess.close()


def opened(part):
    return Image.open(io.BytesIO(part.content))


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_an_ordinary_image_goes_as_it_is(parts, kind):
    (part,) = parts(content := image(400, 300, kind))
    assert (part.content, part.media_type, part.width) == (content, f"image/{kind.lower()}", 400)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_large_image_is_shrunk_as_the_estimate_expects(parts, kind):
    (part,), (expected,) = parts(content := image(5000, 500, kind)), parts(content, sizes_only=True)
    assert opened(part).size == (part.width, part.height) == (expected.width, expected.height) == (2000, 200)


def test_a_photo_taken_sideways_is_turned_upright(parts):
    (exif := Image.Exif())[0x0112] = 6
    assert opened(*parts(image(40, 30, "JPEG", exif=exif))).size == (30, 40)


@pytest.mark.parametrize(("mode", "color", "grey"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 32768, 128)])
def test_transparent_and_deep_images_keep_their_look(parts, mode, color, grey):
    assert opened(*parts(image(mode=mode, color=color))).getpixel((0, 0)) == (grey,) * 3


def test_a_deep_tiff_with_its_high_bytes_first_keeps_its_look(parts):
    Image.frombytes("I;16B", (8, 8), b"\x80\x00" * 64).save(content := io.BytesIO(), "TIFF")
    assert opened(*parts(content.getvalue())).getpixel((0, 0)) == (128,) * 3


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_each_page_of_a_scan_is_an_image(parts, kind):
    assert [part.key for part in parts(scan(3, kind))] == ["hash/1", "hash/2", "hash/3"]


def test_a_page_with_text_is_sent_with_it(parts):
    first, text, second = parts(pdf(["Total 12"], []))
    assert (first.width, text.text, second.key) == (1275, "<data>Total 12</data>", "hash/2")


@pytest.mark.parametrize(
    ("content", "media_type", "seconds"),
    [(recording(3), "audio/wav", 3), ((b"\xff\xfb\x90\x00" + bytes(413)) * 77, "audio/mp3", 2)],
    ids=["wav", "mp3"],
)
def test_a_recording_has_its_length(parts, content, media_type, seconds):
    (part,) = parts(content)
    assert (part.media_type, round(part.seconds), part.content) == (media_type, seconds, content)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "is not a PNG"),
        (lambda: b"only words", "is not a PNG"),
        (lambda: image(400, 300)[:200], "is a damaged image"),
        (lambda: image(400, 300, "JPEG")[:900], "is a damaged image"),
        (lambda: b"%PDF-1.4 and no more", "cannot be read as a PDF"),
        (lambda: image(12_000, 12_000, mode="1", color=0), "12,000 by 12,000 pixels"),
        (lambda: pdf(*[[]] * 101), "has 101 pages"),
        (lambda: image(kind="GIF", save_all=True, append_images=[Image.new("RGB", (40, 30))]), "animation"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(parts, make, message):
    with pytest.raises(ValueError, match=message):
        parts(make())
