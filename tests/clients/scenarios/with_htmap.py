"""One map that succeeds, and one whose error comes back."""

import os

os.environ["HTMAP_DIR"] = os.path.abspath("maps")

import htmap

htmap.settings["DELIVERY_METHOD"] = "shared"
squares = htmap.map(lambda number: number**2, range(3))
failing = htmap.map(lambda number: 1 / number, [0])
failing.wait(timeout=120, errors_ok=True)
squares.wait(timeout=120)
(report,) = failing.error_reports()
print("result:", list(squares), "and", report.strip().rpartition("ZeroDivisionError")[1])
