"""Uses the Python client against the server at a URL, with a token. The first push meets a lost answer."""
import sys
import urllib.request

sys.dont_write_bytecode = True
sys.path.insert(0, "examples/clients")
from weir_client import Client, JobFailed, Refused  # noqa: E402

real_open = urllib.request.urlopen


def lose_answer(*arguments, **options):
    urllib.request.urlopen = real_open
    real_open(*arguments, **options).close()
    raise ConnectionResetError


weir = Client(sys.argv[1], sys.argv[2])
urllib.request.urlopen = lose_answer
print(weir.results(weir.push("q", "add", 20, 22, retry=2, key=None)))
values = [None, 2**63 - 1, -2**63, 0.1, [], {}, 'é "9223372036854775807" \\', {"password": [None]}]
print(weir.results(weir.push("q", "echo", *values)) == values)
job = weir.push("q", "listen", "paid/late")
print(weir.send(job, "paid/late", 7, "a b"), weir.send(job, "paid/late", 8, "a b"), weir.results(job))
print(weir.cancel(weir.push("q", "echo", delay="1h"))["state"])
try:
    weir.results(weir.push("q", "fail", "no luck"))
except JobFailed as failure:
    print(failure, failure.job["kind"])
try:
    weir.push("typo", "echo")
except Refused as refusal:
    print(refusal.status)
