/* Token buckets. Caller-owned; they never read a clock. */
#ifndef WEIR_BUCKET_H
#define WEIR_BUCKET_H

#include "clock.h"

/* Settings, apart from the state so that many buckets can share them. */
typedef struct weir_rate {
  double interval_ns; /* time to earn one token; 0 means no bound */
  double burst;       /* most tokens held at once */
  double slack_ns;    /* lateness that is made up for, since real timers are coarse */
} weir_rate;

/* A zeroed bucket is full. */
typedef struct weir_bucket {
  double full_at_ns; /* when every spent token is back */
  bool awaited;      /* it has made someone wait since the last spend */
} weir_bucket;

/* The settings for `per_second`, which may be infinite. A virtual clock needs no slack. */
weir_rate weir_rate_make(const weir_clock *clock, double per_second, double burst);

/* When `cost` can be spent. A cost above the burst needs a full bucket. */
int64_t weir_bucket_due(weir_bucket *bucket, const weir_rate *rate, int64_t now_ns, double cost);

/* Spends `cost`. It is separate from weir_bucket_due, so that several bounds can agree before
 * any is charged. */
void weir_bucket_spend(weir_bucket *bucket, const weir_rate *rate, int64_t now_ns, double cost);

/* Adds `change`, which may be negative, to an earlier spend. */
void weir_bucket_correct(weir_bucket *bucket, const weir_rate *rate, double change);

/* Carries the spent tokens over to a new rate. */
void weir_bucket_convert(weir_bucket *bucket, const weir_rate *from, const weir_rate *to,
                         int64_t now_ns);

#endif
