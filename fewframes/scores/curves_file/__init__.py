"""curves.csv: a plain table of every learning curve, which also carries all else that a report is made from.

Spreadsheets round numbers, and turn some names into numbers or dates. So each score is repeated in hexadecimal, which
they leave alone, and each column has a checksum. The order of the rows and columns does not matter.
"""

from fewframes.scores.curves_file.writing import curves_csv

__all__ = ["curves_csv"]
