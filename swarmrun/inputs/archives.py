"""The files in a zip archive. Each is unpacked in its turn, and never under a name that the archive gives."""

import io
import re
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from tempfile import NamedTemporaryFile
from typing import BinaryIO, NoReturn

from swarmrun.errors import InputError
from swarmrun.inputs.compression import decompressed
from swarmrun.inputs.file import File
from swarmrun.inputs.formats import READERS, reader_by_suffix
from swarmrun.inputs.limits import MAX_ARCHIVE_FILES, UnpacksTooFar, check_unpacked
from swarmrun.inputs.omissions import InputOmissions
from swarmrun.spec import Input

_SMALL_BYTES = 2**20
# macOS keeps files of its own in __MACOSX. The names . and .. are not hidden.
_HIDDEN = re.compile(r"(^|/)(\.(?!\.?/)|__MACOSX/)")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


def unzipped(file: File, source: Input, omitted: InputOmissions) -> Iterator[File]:
    """Yields an archive's files, or any other file as it is. A repository's archives stay closed."""
    is_served = file.served_as == ".zip" and not reader_by_suffix(file)
    # A server may call a workbook or a Word document a zip file, which it also is.
    is_archive = file.suffix == ".zip" or (
        is_served and not (source.format and READERS[source.format].binary)
    )
    if not is_archive or file.origin == "repository":
        yield file
        return
    try:
        yield from _members(file, source, omitted)
    except InputError as error:
        if file.origin != "folder":
            raise
        yield _failing(file, str(error))  # Like any document of a folder, it fails alone.


def _members(file: File, source: Input, omitted: InputOmissions) -> Iterator[File]:
    with file.open() as content:
        try:
            _check_count(file, _declared_count(content))
            archive = zipfile.ZipFile(content)
        except _DAMAGE as error:
            raise InputError(f"{file.name} is damaged or cut short: {error}") from None
        _check_count(file, len(archive.infolist()))
        # Python never unpacks more than an entry declares.
        check_unpacked(file.name, file.size, unpacked := sum(each.file_size for each in archive.infolist()))
        for entry, member in _chosen(file, archive, source, omitted):
            with ExitStack() as stack:
                member = _extracted(archive, entry, member, stack)
                check_unpacked(file.name, file.size, unpacked := unpacked + _inner_size(member, file))
                yield member


def _declared_count(content: BinaryIO) -> int:
    """Python has no public way to count an archive's files without first holding an object for each."""
    private = vars(zipfile)
    end = private["_EndRecData"](content)
    return int(end[private["_ECD_ENTRIES_TOTAL"]]) if end else 0


def _check_count(file: File, count: int) -> None:
    if count > MAX_ARCHIVE_FILES:
        raise InputError(f"{file.name} has over {MAX_ARCHIVE_FILES:,} files; unpack it")


def _chosen(
    file: File, archive: zipfile.ZipFile, source: Input, omitted: InputOmissions
) -> Iterator[tuple[zipfile.ZipInfo, File]]:
    """Yields the entries to read, in the order of their names, each with a File that has no content yet."""
    template = file._replace(origin="folder" if file.origin == "folder" else "glob", served_as="")
    visible = []
    for entry in sorted(archive.infolist(), key=lambda each: each.filename.split("/")):
        if entry.filename.endswith("/"):
            continue
        member = template._replace(name=f"{file.name}/{entry.filename}", size=entry.file_size)
        if _HIDDEN.search(entry.filename):
            omitted.add("hiddenFiles", member.name)
        elif stat.S_ISLNK(entry.external_attr >> 16):
            omitted.add("links", member.name)
        elif member.suffix == ".zip":
            omitted.add("unreadableFiles", f"{member.name} is an archive in an archive; unpack the outer one")
        else:
            visible.append((entry, member))
    # No glob reaches into an archive, so `format` is the way to take a data set without its README.
    suffixes = READERS[source.format].suffixes if source.format else ()
    is_selective = any(member.suffix in suffixes for _, member in visible)
    for entry, member in visible:
        if is_selective and member.suffix not in suffixes:
            omitted.add("otherFormatFiles", member.name)
        else:
            yield entry, member


def _extracted(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, member: File, stack: ExitStack) -> File:
    """Returns the member with its content, which lasts until the stack is closed."""
    if entry.flag_bits & 1:
        return _failing(member, f"{member.name} is locked with a password; unpack the archive")
    # Python cannot limit the memory that the other methods take.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = vars(zipfile)["compressor_names"].get(entry.compress_type, f"method {entry.compress_type}")
        return _failing(member, f"{member.name} is compressed with {method}, not deflate; unpack the archive")
    try:
        with archive.open(entry) as packed:
            if entry.file_size <= _SMALL_BYTES:
                # A read without a size would unpack all of an entry that declares too little.
                return member._replace(open_raw=partial(io.BytesIO, packed.read(_SMALL_BYTES + 1)))
            copy = stack.enter_context(NamedTemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(packed, copy)
            copy.flush()
            return member._replace(open_raw=partial(open, copy.name, "rb"))
    except _DAMAGE as error:
        return _failing(member, f"{member.name} is damaged or cut short: {error}")


def _inner_size(member: File, archive: File) -> int:
    """What a member unpacks to if it is compressed itself, so that two layers do not multiply the limit."""
    size = 0
    try:
        with member.open_raw() as raw, decompressed(archive.name, archive.size, raw) as content:
            if content.read(4) == b"PK\x03\x04":
                return sum(each.file_size for each in zipfile.ZipFile(content).infolist())
            while content is not raw and (block := content.read(2**20)):
                size += len(block)
    except UnpacksTooFar:
        raise
    except (InputError, *_DAMAGE):
        pass  # The member's reader will report the damage.
    return size


def _failing(file: File, problem: str) -> File:
    return file._replace(open_raw=partial(_refuse, problem))


def _refuse(problem: str) -> NoReturn:
    raise InputError(problem)
