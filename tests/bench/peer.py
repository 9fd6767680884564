"""The Python peer: csv.DictReader and json.loads. Usage: python3 peer.py WORKLOAD N PATH"""
import csv
import json
import sys

workload, _, path = sys.argv[1:]
with open(path, newline="", encoding="utf-8") as file:
    rows = csv.DictReader(file) if workload == "csv" else map(json.loads, file)
    print("checksum", sum(int(row["id"]) for row in rows))
