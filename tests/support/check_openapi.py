"""Checks docs/openapi.yaml against OpenAPI's own schema, and against the exchanges that are on stdin as JSON.

Prints what disagrees, and each status that the file has and no exchange had.
"""
import json
import re
import sys
import urllib.parse

import jsonschema
import yaml

with open("docs/openapi.yaml") as file:
    SPEC = yaml.safe_load(file)
with open("/usr/share/openapi-specification/schemas/v3.0/schema.json") as file:
    jsonschema.Draft4Validator(json.load(file)).validate(SPEC)
RESOLVER = jsonschema.RefResolver.from_schema(SPEC)


def forbid_other_fields(part):
    """The file lets later versions add fields to answers, but this version must have none that it leaves out."""
    if isinstance(part, dict):
        if part.get("type") == "object":
            part.setdefault("additionalProperties", False)
        for inner in part.values():
            forbid_other_fields(inner)


def resolved(part):
    return RESOLVER.resolve(part["$ref"])[1] if "$ref" in part else part


def check(where, part, text):
    schema = resolved(part)["content"]["application/json"]["schema"]
    for error in jsonschema.Draft4Validator(schema, RESOLVER).iter_errors(json.loads(text)):
        print(where, list(error.path), error.message)


forbid_other_fields(SPEC)
unseen = {(method, path, status) for path, item in SPEC["paths"].items()
          for method in item.keys() - {"parameters"} for status in item[method]["responses"]}
unseen_fields = set(SPEC["components"]["schemas"]["Job"]["properties"])
for exchange in json.load(sys.stdin):
    url, method, status = urllib.parse.urlsplit(exchange["target"]), exchange["method"].lower(), str(exchange["status"])
    path = next(path for path in SPEC["paths"] if re.fullmatch(re.sub("{.*?}", "[^/]+", path), url.path))
    operation, where = SPEC["paths"][path][method], f"{method} {url.path} {status}:"
    response = resolved(operation["responses"][status])
    unseen.discard((method, path, status))
    check(where, response, exchange["answer"])
    for name in response.get("headers", {}):
        if name.lower() not in exchange["headers"]:
            print(where, "no header", name)
    if status.startswith("2"):
        unseen_fields -= json.loads(exchange["answer"]).keys()
        known = {resolved(each)["name"] for each in SPEC["paths"][path]["parameters"] + operation.get("parameters", [])}
        for name in urllib.parse.parse_qs(url.query).keys() - known:
            print(where, "no parameter", name)
        if exchange.get("body"):
            check(where, operation["requestBody"], exchange["body"])
for missing in sorted(unseen) + sorted(unseen_fields):
    print("never seen:", missing)
