import numpy as np

__golden__ = {"kernel": {"add_rows": "add_rows_golden"}}


def add_rows_golden(table, indices, updates, **kwargs):
    result = table.copy()
    np.add.at(result, indices, updates)
    return result
