"""The files that the csv and jsonl workloads read."""
import contextlib
import csv
import json
import tempfile

CITIES = ["Paris", "São Paulo", "New York, NY"]


def customer(i):
    return {
        "id": i,
        "name": f"User {i}",
        "email": f"u{i}@example.org",
        "city": CITIES[i % len(CITIES)],
        "amount": i % 99991 / 100,
        "date": "2026-03-08",
        "note": 'some "text" here' if i % 10 == 0 else "plain text here",
        "active": i % 2 == 0,
    }


@contextlib.contextmanager
def file_of_rows(kind, n):
    """Yields the path of a file of n rows, in "csv" or "jsonl"."""
    with tempfile.NamedTemporaryFile("w", suffix=f".{kind}", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        if kind == "csv":
            table.writerow(customer(0))
        for row in map(customer, range(1, n + 1)):
            if kind == "csv":
                table.writerow(row.values())
            else:
                print(json.dumps(row, ensure_ascii=False), file=file)
        file.flush()
        yield file.name
