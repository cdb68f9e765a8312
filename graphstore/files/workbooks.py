"""Conversion of a workbook's sheets to delimited text, which the table readers then parse."""

import csv
import io
from importlib.util import find_spec

lazy import python_calamine as calamine

from rankgrowth.graphstore.files.limits import check_decompressed_size


def read_sheets(data: bytes, file_size: int) -> dict[str, bytes]:
    """Return each sheet as tab-separated UTF-8 text, with dates in ISO 8601."""
    if find_spec("python_calamine") is None:
        raise ImportError('a workbook requires calamine: in the checkout, pip install ".[excel]"')
    sheets, total_size = {}, 0
    try:
        workbook = calamine.load_workbook(io.BytesIO(data))
        for name in workbook.sheet_names:
            sheet, text = workbook.get_sheet_by_name(name, load_merged_cells=False), io.StringIO()
            # Without a tab, the cells of a single column would be split at their spaces.
            writer, padding = csv.writer(text, delimiter="\t"), [""] * (sheet.width == 1)
            for row in sheet.iter_rows(preserve_errors=True):
                total_size += writer.writerow([*map(_convert_cell, row), *padding])
                check_decompressed_size(total_size, file_size)
            # The byte-order mark overrides `encoding`, which may be meant for a node table.
            sheets[name] = text.getvalue().encode("utf-8-sig") if text.tell() else b""
    except calamine.CalamineError as error:
        raise ValueError(f"cannot read the file as a workbook ({error})") from None
    return sheets


def _convert_cell(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer():  # a workbook stores integers as floats
        return int(cell)
    return cell.value if isinstance(cell, calamine.CellError) else cell
