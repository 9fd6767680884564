/* Counts durations, in ten buckets a decade from a microsecond to about three days. */
#ifndef BINDINGS_REPORT_HISTOGRAM_H
#define BINDINGS_REPORT_HISTOGRAM_H

#include <stdint.h>

enum { HISTOGRAM_BUCKETS = 116 };

/* Empty when zeroed. */
typedef struct histogram {
  int64_t count, max_ns;
  double sum_ns;
  int latest; /* the bucket of the latest duration, which is most often that of the next */
  struct {
    int64_t count;
    double sum_ns;
  } buckets[HISTOGRAM_BUCKETS]; /* the last has all that is longer */
} histogram;

/* The longest duration that a bucket holds. It grows tenfold with every ten buckets. */
int64_t histogram_bound_ns(int bucket);

/* Counts one duration. */
void histogram_add(histogram *self, int64_t duration_ns);

/* The duration that this share of them does not exceed, as the mean of the bucket that it is in. */
double histogram_quantile_ns(const histogram *self, double share);

#endif
