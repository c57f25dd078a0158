"""The sheets of an .xlsx workbook, as the CSV text that a spreadsheet would save."""

import csv
import io
import warnings

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.limits import MAX_FILE_BYTES


def sheets(raw: bytes) -> list[str]:
    """A formula gives the value that was saved with it."""
    import openpyxl

    texts, size = [], 0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers state them wrongly
                writer = csv.writer(text := io.StringIO(), lineterminator="\n")
                for row in sheet.iter_rows(values_only=True):
                    size += writer.writerow(row)
                    if size > MAX_FILE_BYTES:
                        raise InputError(f"holds over {MAX_FILE_BYTES >> 20} MiB of text; split it")
                texts.append(text.getvalue())
    except InputError:
        raise
    except Exception:  # the library passes on whatever its zip and XML readers raise
        raise InputError("is a damaged workbook; save it again as .xlsx or CSV") from None
    return texts
