#include "bucket.h"

/* Times are whole nanoseconds, and intervals are not. */
enum { ROUNDING_NS = 1 };

weir_rate weir_rate_make(const weir_clock *clock, double per_second, double burst) {
  double interval_ns = WEIR_SECOND / per_second;
  /* No gap gets shorter by more than 2 ms, and no second holds over 1% too much. */
  double slack_ns = (interval_ns <= 2.0 * WEIR_MILLISECOND ? 10.0 : 2.0) * WEIR_MILLISECOND;
  return (weir_rate){
      .interval_ns = interval_ns,
      .burst = burst,
      .slack_ns = clock->is_virtual ? 0 : slack_ns,
  };
}

int64_t weir_bucket_due(weir_bucket *bucket, const weir_rate *rate, int64_t now_ns, double cost) {
  if (rate->interval_ns == 0 || cost == 0) return now_ns;
  double spare = cost < rate->burst ? rate->burst - cost : 0;
  double due_ns = bucket->full_at_ns - spare * rate->interval_ns;
  if (due_ns < (double)now_ns + 0.5) return now_ns;
  bucket->awaited = true;
  return weir_time_from(due_ns);
}

void weir_bucket_spend(weir_bucket *bucket, const weir_rate *rate, int64_t now_ns, double cost) {
  if (rate->interval_ns == 0 || cost == 0) return;
  double late_ns = (double)now_ns - bucket->full_at_ns;
  /* A bucket that merely stood full has nothing to make up for. */
  if (late_ns > rate->slack_ns + ROUNDING_NS || bucket->full_at_ns == 0) {
    bucket->full_at_ns = (double)now_ns - (bucket->awaited ? rate->slack_ns : 0);
  }
  bucket->full_at_ns += cost * rate->interval_ns;
  bucket->awaited = false;
}

void weir_bucket_correct(weir_bucket *bucket, const weir_rate *rate, double change) {
  bucket->full_at_ns += change * rate->interval_ns;
  if (bucket->full_at_ns < 0) bucket->full_at_ns = 0;
}

void weir_bucket_convert(weir_bucket *bucket, const weir_rate *from, const weir_rate *to,
                         int64_t now_ns) {
  double owed_ns = bucket->full_at_ns - (double)now_ns;
  if (owed_ns <= 0 || from->interval_ns == 0) return;
  bucket->full_at_ns = (double)now_ns + owed_ns / from->interval_ns * to->interval_ns;
}
