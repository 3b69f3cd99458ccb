"""Read a CSV file or workbook of cases, and write its cells back beside the decisions."""

from cbc.io.options import ReadOptions
from cbc.io.reading import InputFile, read_file
from cbc.io.writing import write_decisions

__all__ = ["InputFile", "ReadOptions", "read_file", "write_decisions"]
