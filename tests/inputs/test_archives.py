import gzip
import io
import tracemalloc
import zipfile

import pytest

from swarmrun.errors import InputError
from swarmrun.inputs import archives, limits
from swarmrun.inputs.compression import zstd
from tests.support.documents import parquet, pdf
from tests.support.inputs import omitted, payloads, save, shown, tasks, zipped

ROWS, LINES = [{"a": 1}, {"a": 2}], b'{"a": 1}\n{"a": 2}\n'
SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x04\0\0\0size"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.zst", zstd.compress(LINES)),
        ("a.json.zstd", zstd.compress(LINES)),
        ("frames.jsonl.zst", zstd.compress(LINES[:5]) + zstd.compress(LINES[5:])),
        ("parallel.jsonl.zst", SKIPPABLE_FRAME + zstd.compress(LINES)),
        ("a.parquet.zst", zstd.compress(parquet({"a": [1, 2]}))),
        ("a.zip", zipped({"2.jsonl.gz": gzip.compress(LINES[9:]), "1.jsonl": LINES[:9]})),
        ("a.zip", zipped({"a.parquet": parquet({"a": [1, 2]})})),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@pytest.mark.parametrize("in_memory", [0, 2**20])
def test_rows_are_the_same_however_they_are_packed(tmp_path, monkeypatch, name, content, in_memory):
    monkeypatch.setattr(archives, "_SMALL_BYTES", in_memory)
    assert payloads(tmp_path, name, content) == ROWS


def test_an_archive_gives_its_documents_and_counts_the_rest(tmp_path):
    (link := zipfile.ZipInfo("link")).external_attr = 0o120777 << 16
    files = {"d/": "", "d/a.txt": "one", "../b.txt": "two", "c.pdf": pdf(["three"]), link: "d/a.txt"}
    files |= {"__MACOSX/d/a.txt": "x", "d/.DS_Store": "x", "in.zip": zipped({"x.txt": "x"}), "e.png": b"\0"}
    save(tmp_path, {"data/a.zip": zipped(files)})
    for uri in ("data", "data/a.zip", "data/*.zip"):
        assert [(each["path"], each["text"].strip()) for each in shown(tasks(tmp_path, uri))] == [
            ("data/a.zip/../b.txt", "two"),
            ("data/a.zip/c.pdf", "three"),
            ("data/a.zip/d/a.txt", "one"),
        ]
        assert omitted(tmp_path, uri) == {"hiddenFiles": 2, "unreadableFiles": 2, "links": 1}
    assert [path.name for path in tmp_path.rglob("*")] == ["data", "a.zip"]


def test_format_takes_an_archives_tables_without_its_readme(tmp_path):
    content = zipped({"README.md": "About", "a.jsonl": LINES})
    assert payloads(tmp_path, "a.zip", content, format="jsonl") == ROWS
    assert omitted(tmp_path, "a.zip", format="jsonl") == {"otherFormatFiles": 1}


def locked():
    content = bytearray(zipped({"a.txt": "one"}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (locked(), "d/a.zip/a.txt is locked with a password"),
        (zipped({"a.txt": "one"}, zipfile.ZIP_BZIP2), "a.txt is compressed with bzip2"),
        (zipped({"a.txt": "one"}, zipfile.ZIP_STORED).replace(b"one", b"two"), "a.txt is damaged"),
        (zipped({"a.txt": "one"})[:-30], "d/a.zip is damaged or cut short"),
    ],
    ids=["locked", "bzip2", "changed", "cut"],
)
def test_what_cannot_be_unpacked_fails_alone_in_a_folder(tmp_path, content, problem):
    save(tmp_path, {"d/a.zip": content, "d/b.txt": "fine"})
    failed, other = shown(tasks(tmp_path, "d"))
    assert problem in failed
    assert other["text"] == "fine"


def long_window():
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    return packer.compress(LINES) + packer.flush()


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.jsonl.zst", zstd.compress(LINES)[:-3], "damaged or cut short"),
        ("a.jsonl.zst", long_window(), "needs over 128 MiB to unpack"),
        ("a.jsonl.zst", zstd.compress(LINES * 200_000), "unpacks to over"),
        ("a.zip", zipped({"a.jsonl": LINES * 200_000}), "unpacks to over"),
        ("a.zip", zipped({f"{n}.txt.gz": gzip.compress(b"a" * 500_000) for n in range(3)}), "a.zip unpacks"),
        ("a.zip", zipped({f"{n}.txt": "a" for n in range(4)}), "has over 3 files"),
        ("a.zip", zipped({"a.txt.gz": gzip.compress(b"a" * 2**22)}), "a.zip unpacks"),
        # The list of files is damaged, so only the count at the archive's end can give this message.
        ("a.zip", zipped(dict.fromkeys("abcd", "a")).replace(b"PK\1\2", b"none"), "has over 3 files"),
    ],
    ids=["cut", "window", "zstd", "zip", "two layers", "files", "one inner file", "declared files"],
)
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, name, content, problem):
    monkeypatch.setattr(limits, "_FREE_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(archives, "MAX_ARCHIVE_FILES", 3)
    with pytest.raises(InputError, match=problem):
        payloads(tmp_path, name, content)


def test_an_entry_that_declares_too_little_is_not_unpacked_whole(tmp_path):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", b"a" * 30_000_000)
        archive.infolist()[0].file_size = 10
    tracemalloc.start()
    with pytest.raises(InputError, match="is damaged"):
        payloads(tmp_path, "a.zip", content.getvalue())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
