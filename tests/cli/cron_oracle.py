"""Prints the ticks of a cron expression by looking at every quarter of an hour, with zoneinfo.

usage: cron_oracle.py ZONE FIRST LAST EXPRESSION, in which the minutes are multiples of 15
"""
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

STEP = 900
RANGES = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 7)]


def values(field, first, last):
    found = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        ends = [first, last] if span == "*" else [int(end) for end in span.split("-")]
        found.update(range(ends[0], ends[-1] + 1, int(step or 1)))
    return found


def main(zone_name, first, last, expression):
    zone, fields = ZoneInfo(zone_name), expression.split()
    minutes, hours, days, months, weekdays = (values(f, *r) for f, r in zip(fields, RANGES))
    starred = [field.startswith("*") for field in fields]

    def matches(wall):
        if wall.minute not in minutes or wall.hour not in hours or wall.month not in months:
            return False
        by_day = [wall.day in days, bool({wall.isoweekday(), wall.isoweekday() % 7} & weekdays)]
        return all(by_day) if starred[2] or starred[4] else any(by_day)

    reached = datetime.fromtimestamp(int(first), zone).replace(tzinfo=None)
    for time in range(int(first) + STEP, int(last) + 1, STEP):
        wall = datetime.fromtimestamp(time, zone).replace(tzinfo=None)
        due = (starred[0] or starred[1]) and matches(wall)
        # A fixed time is due when the wall clock first reaches or passes it.
        while not (starred[0] or starred[1]) and reached < wall:
            reached += timedelta(seconds=STEP)
            due = due or matches(reached)
        if due:
            print(time)


main(*sys.argv[1:])
