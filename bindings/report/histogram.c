#include "histogram.h"

#include "engine/hints.h"

#define DECADE(unit)                                                                  \
  100 * (unit), 125 * (unit), 160 * (unit), 200 * (unit), 250 * (unit), 320 * (unit), \
      400 * (unit), 500 * (unit), 630 * (unit), 800 * (unit)
#define THREE_DECADES(unit) DECADE(unit), DECADE(10 * (unit)), DECADE(100 * (unit))

static const int64_t BOUNDS_NS[] = {
    THREE_DECADES(INT64_C(10)),
    THREE_DECADES(INT64_C(10000)),
    THREE_DECADES(INT64_C(10000000)),
    THREE_DECADES(INT64_C(10000000000)),
};

int64_t histogram_bound_ns(int bucket) { return BOUNDS_NS[bucket]; }

static WEIR_OUT_OF_LINE int find_bucket(int64_t duration_ns) {
  int bucket = 0;
  while (bucket + 10 < HISTOGRAM_BUCKETS && duration_ns > BOUNDS_NS[bucket + 9]) bucket += 10;
  while (bucket + 1 < HISTOGRAM_BUCKETS && duration_ns > BOUNDS_NS[bucket]) bucket++;
  return bucket;
}

void histogram_add(histogram *self, int64_t duration_ns) {
  int bucket = self->latest;
  if (duration_ns > BOUNDS_NS[bucket] || (bucket > 0 && duration_ns <= BOUNDS_NS[bucket - 1])) {
    bucket = self->latest = find_bucket(duration_ns);
  }
  self->buckets[bucket].count++;
  self->buckets[bucket].sum_ns += (double)duration_ns;
  self->count++;
  self->sum_ns += (double)duration_ns;
  if (duration_ns > self->max_ns) self->max_ns = duration_ns;
}

double histogram_quantile_ns(const histogram *self, double share) {
  double left = share * (double)self->count;
  for (int bucket = 0; bucket < HISTOGRAM_BUCKETS && self->count > 0; bucket++) {
    double here = (double)self->buckets[bucket].count;
    if (here >= left) return self->buckets[bucket].sum_ns / here;
    left -= here;
  }
  return 0;
}
