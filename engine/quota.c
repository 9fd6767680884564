#include "quota.h"

enum { FIRST_CAPACITY = 8 };

/* So that ten costs of 0.1 fit an amount of 1. */
static const double ROUNDING = 1e-12;

static weir_spend *spend_at(const weir_quota *quota, size_t index) {
  return &quota->ring[(quota->first + index) & (quota->capacity - 1)];
}

static bool resize(weir_quota *quota, weir_budget *budget, size_t capacity) {
  weir_spend *ring = weir_budget_alloc(budget, capacity * sizeof *ring);
  if (!ring) return false;
  for (size_t i = 0; i < quota->count; i++) ring[i] = *spend_at(quota, i);
  weir_budget_free(budget, quota->ring, quota->capacity * sizeof *ring);
  quota->ring = ring;
  quota->first = 0;
  quota->capacity = capacity;
  return true;
}

bool weir_quota_init(weir_quota *quota, weir_budget *budget, double amount, int64_t period_ns) {
  *quota = (weir_quota){.amount = amount, .period_ns = period_ns};
  return resize(quota, budget, FIRST_CAPACITY);
}

void weir_quota_free(weir_quota *quota, weir_budget *budget) {
  weir_budget_free(budget, quota->ring, quota->capacity * sizeof *quota->ring);
  *quota = (weir_quota){0};
}

/* Small sums keep their precision. Runs once in two windows' worth of spending. */
static void rebase(weir_quota *quota) {
  for (size_t i = 0; i < quota->count; i++) spend_at(quota, i)->total -= quota->expired;
  quota->total -= quota->expired;
  quota->expired = 0;
}

static void expire(weir_quota *quota, int64_t now_ns) {
  while (quota->count > 0 && spend_at(quota, 0)->expires_ns <= now_ns) {
    quota->expired = spend_at(quota, 0)->total;
    quota->first++;
    quota->count--;
  }
  if (quota->expired > 2 * quota->amount) rebase(quota);
}

int64_t weir_quota_due(weir_quota *quota, int64_t now_ns, double cost) {
  expire(quota, now_ns);
  double must_expire = quota->total + cost - quota->amount * (1 + ROUNDING);
  if (quota->count == 0 || must_expire <= quota->expired) return now_ns;
  size_t low = 0;
  size_t high = quota->count - 1;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (spend_at(quota, middle)->total < must_expire) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return spend_at(quota, low)->expires_ns;
}

static double total_before(const weir_quota *quota, size_t index) {
  return index > 0 ? spend_at(quota, index - 1)->total : quota->expired;
}

/* Returns the position of a spend that expires no sooner. */
static size_t make_place(weir_quota *quota, weir_budget *budget, size_t index, int64_t expires_ns) {
  if (quota->count < quota->capacity || resize(quota, budget, 2 * quota->capacity)) {
    for (size_t i = quota->count++; i > index; i--) *spend_at(quota, i) = *spend_at(quota, i - 1);
    *spend_at(quota, index) = (weir_spend){expires_ns, total_before(quota, index)};
  } else if (index == quota->count) {
    spend_at(quota, --index)->expires_ns = expires_ns;
  }
  return index;
}

static void remove_spend(weir_quota *quota, size_t index) {
  for (quota->count--; index < quota->count; index++) {
    *spend_at(quota, index) = *spend_at(quota, index + 1);
  }
}

void weir_quota_add(weir_quota *quota, weir_budget *budget, int64_t expires_ns, double change) {
  if (change == 0) return;
  size_t index = quota->count;
  while (index > 0 && spend_at(quota, index - 1)->expires_ns >= expires_ns) index--;
  bool has_place = index < quota->count && spend_at(quota, index)->expires_ns == expires_ns;
  if (change > 0 && !has_place) index = make_place(quota, budget, index, expires_ns);
  if (index == quota->count) return;
  double held = spend_at(quota, index)->total - total_before(quota, index);
  bool is_emptied = held + change <= quota->total * ROUNDING && change < 0;
  if (is_emptied) change = -held;
  for (size_t i = index; i < quota->count; i++) spend_at(quota, i)->total += change;
  quota->total += change;
  if (is_emptied) remove_spend(quota, index);
}
