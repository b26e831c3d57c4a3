"""Cells between tabs."""

from functools import partial

from swarmrun.inputs.formats.shared.delimited import read_delimited
from swarmrun.inputs.reader import Reader

READER = Reader(partial(read_delimited, delimiters="\t"), (".tsv", ".tab"), "line")
