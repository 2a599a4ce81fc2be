"""Sizes past which input is refused. The manual's table is generated from `DESCRIBED`."""

MEGABYTE = 1024 * 1024
GIGABYTE = 1024 * MEGABYTE

FILE_BYTES = 200 * MEGABYTE
JSON_DEPTH = 100
MARKDOWN_DEPTH = 50
MARKDOWN_CELL_BYTES = 10 * MEGABYTE
CELL_OUTPUT_BYTES = 50 * MEGABYTE
CELL_OUTPUTS = 10_000
ARCHIVE_BYTES = 1024 * MEGABYTE
ARCHIVE_ENTRIES = 20_000
PROJECT_BYTES = 200 * MEGABYTE
EXPORT_BYTES = 15 * MEGABYTE
COPY_BYTES = 4 * GIGABYTE
COPY_FILES = 200_000
LINKED_BYTES = 100 * MEGABYTE
LINKED_FILES = 5_000

DESCRIBED = {
    "Size of a notebook or a recording": f"{FILE_BYTES // MEGABYTE} MB",
    "Nesting of JSON in a notebook or a recording": f"{JSON_DEPTH} levels",
    "Nesting of lists, quotes and emphasis in Markdown": f"{MARKDOWN_DEPTH} levels",
    "Size of one Markdown cell": f"{MARKDOWN_CELL_BYTES // MEGABYTE} MB",
    "Output of one cell": f"{CELL_OUTPUT_BYTES // MEGABYTE} MB or {CELL_OUTPUTS:,} outputs",
    "A cache archive, unpacked": f"{ARCHIVE_BYTES // MEGABYTE} MB or {ARCHIVE_ENTRIES:,} entries",
    "The project, to travel to another machine": f"{PROJECT_BYTES // MEGABYTE} MB",
    "The project in an export, compressed": f"{EXPORT_BYTES // MEGABYTE} MB",
    "The project, to be copied for a rehearsal without tracing": (
        f"{COPY_FILES:,} files, and {COPY_BYTES // GIGABYTE} GB unless the disk can clone them"
    ),
    "A folder outside the project that it links to, to be copied with it": (
        f"{LINKED_FILES:,} files and {LINKED_BYTES // MEGABYTE} MB"
    ),
}
