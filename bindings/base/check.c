#include "check.h"

#include <math.h>
#include <string.h>

#include "bindings/text/label.h"
#include "engine/units.h"
#include "runtime.h"

enum { MAX_COMPARED_LENGTH = 40 };

WEIR_RARE int weir_bad_value(lua_State *L, int index, const char *name, const char *expected) {
  label given = {0};
  if (lua_checkstack(L, 4)) label_add_value(&given, L, index);
  return weir_misuse(L, "bad %s: expected %s, got %s", name, expected, given.text);
}

static size_t min(size_t a, size_t b) { return a < b ? a : b; }

/* Levenshtein's distance, ignoring case. */
static size_t distance(const char *given, const char *name) {
  size_t length = min(strlen(given), MAX_COMPARED_LENGTH);
  size_t row[MAX_COMPARED_LENGTH + 1];
  for (size_t i = 0; i <= length; i++) row[i] = i;
  for (; *name; name++) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= length; i++) {
      size_t replace = diagonal + ((given[i - 1] | 0x20) != (*name | 0x20));
      diagonal = row[i];
      row[i] = min(replace, min(row[i], row[i - 1]) + 1);
    }
  }
  return row[length];
}

static bool contains(const char *text, const char *part) {
  return strlen(part) >= 4 && strstr(text, part);
}

/* "retries" is meant as "retry" however far their endings differ. SIZE_MAX if it is no likely
 * typo. */
static size_t typo_distance(const char *given, const char *name) {
  if (strcmp(name, "limit") == 0 && contains(" concurrency workers parallel jobs threads ", given))
    return 0;
  size_t edits = distance(given, name);
  if (strncmp(given, name, 4) == 0 || contains(given, name) || contains(name, given)) return edits;
  return edits <= strlen(name) / 2 ? MAX_COMPARED_LENGTH + edits : SIZE_MAX;
}

int check_nearest(lua_State *L) {
  const char *given = luaL_checkstring(L, 1);
  size_t least = SIZE_MAX;
  lua_settop(L, 3);
  for (lua_Integer i = 1; lua_rawgeti(L, 2, i) == LUA_TSTRING; i++, lua_pop(L, 1)) {
    size_t edits = typo_distance(given, lua_tostring(L, -1));
    if (edits >= least) continue;
    least = edits;
    lua_copy(L, -1, 3);
  }
  lua_settop(L, 3);
  return 1;
}

int check_fail_unknown(lua_State *L, int index, const char *what, const char *const names[]) {
  label given = {0};
  bool is_name = lua_type(L, index) == LUA_TSTRING;
  if (is_name) {
    label_add_text(&given, lua_tostring(L, index), lua_rawlen(L, index), MAX_COMPARED_LENGTH);
  } else if (lua_checkstack(L, 4)) {
    label_add_value(&given, L, index);
  }
  if (!*names) return weir_misuse(L, "unknown %s %s: there are none", what, given.text);
  if (!is_name) {
    return weir_misuse(L, "unknown %s %s: expected a name such as '%s'", what, given.text, *names);
  }
  const char *nearest = *names;
  label all = {0};
  for (; *names; names++) {
    if (typo_distance(given.text, *names) < typo_distance(given.text, nearest)) nearest = *names;
    label_add(&all, all.length ? ", %s" : "%s", *names);
  }
  if (typo_distance(given.text, nearest) == SIZE_MAX) {
    return weir_misuse(L, "unknown %s '%s': expected one of %s", what, given.text, all.text);
  }
  return weir_misuse(L, "unknown %s '%s': did you mean '%s'?", what, given.text, nearest);
}

int check_choice(lua_State *L, int index, const char *what, const char *const names[]) {
  for (int i = 0; lua_type(L, index) == LUA_TSTRING && names[i]; i++) {
    if (strcmp(lua_tostring(L, index), names[i]) == 0) return i;
  }
  return check_fail_unknown(L, index, what, names);
}

void weir_check_options(lua_State *L, int index, const char *const names[]) {
  if (lua_isnoneornil(L, index)) return;
  if (!lua_istable(L, index)) weir_bad_value(L, index, "options", "a table");
  index = lua_absindex(L, index);
  stack_reserve(L, 2);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) check_choice(L, -2, "option", names);
}

typedef bool text_parser(const char *text, size_t length, double *value);

/* NaN unless it is a number, or a string that `parse` understands. */
static double to_quantity(lua_State *L, int index, text_parser *parse) {
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER) return lua_tonumber(L, index);
  if (type != LUA_TSTRING || !parse) return NAN;
  size_t length = 0;
  const char *text = lua_tolstring(L, index, &length);
  double value = 0;
  return parse(text, length, &value) ? value : NAN;
}

/* A job table is read at every push, and mostly has the same text as the time before. */
static double read_duration(lua_State *L, int index) {
  runtime *rt = runtime_of(L);
  if (lua_topointer(L, index) != rt->shared_addresses[LAST_DURATION]) {
    rt->last_duration = to_quantity(L, index, weir_parse_duration);
    lua_pushvalue(L, index);
    shared_set(L, LAST_DURATION);
  }
  return rt->last_duration;
}

double weir_check_duration(lua_State *L, int index, const char *name) {
  double seconds =
      lua_type(L, index) == LUA_TSTRING ? read_duration(L, index) : to_quantity(L, index, NULL);
  if (!(seconds >= 0))
    weir_bad_value(L, index, name, "a duration such as 1.5, \"250ms\" or \"1h30m\"");
  return seconds;
}

double weir_check_size(lua_State *L, int index, const char *name) {
  double bytes = to_quantity(L, index, weir_parse_size);
  if (!(bytes >= 0)) weir_bad_value(L, index, name, "a size such as 4096, \"64K\" or \"1.5GB\"");
  return bytes;
}

int64_t check_time(lua_State *L, int index, const char *name) {
  double seconds = weir_check_duration(L, index, name);
  int64_t time_ns = weir_time_from(seconds * WEIR_SECOND);
  return time_ns == 0 && seconds > 0 ? 1 : time_ns;
}

static int64_t saturate(double value) {
  return value >= (double)WEIR_UNBOUNDED ? WEIR_UNBOUNDED : (int64_t)value;
}

int64_t check_bytes(lua_State *L, int index, const char *name) {
  return saturate(weir_check_size(L, index, name));
}

int64_t check_count(lua_State *L, int index, const char *name, int64_t min) {
  lua_Integer whole = lua_isinteger(L, index) ? lua_tointeger(L, index) : min - 1;
  if (whole >= min && whole <= INT32_MAX) return whole;
  double count = to_quantity(L, index, NULL);
  if (!(count >= (double)min) || count != floor(count)) {
    label expected = {0};
    label_add(&expected, "a whole number from %d on", (int)min);
    weir_bad_value(L, index, name, expected.text);
  }
  return saturate(count);
}

double check_cost(lua_State *L, int index, const char *name) {
  double cost = to_quantity(L, index, NULL);
  if (!(cost >= 0) || isinf(cost)) weir_bad_value(L, index, name, "a finite number from 0 on");
  return cost;
}

double check_window(lua_State *L, int index, const char *name, double *period_seconds) {
  double amount = to_quantity(L, index, NULL);
  *period_seconds = 1;
  if (lua_type(L, index) == LUA_TSTRING) {
    size_t length = 0;
    const char *text = lua_tolstring(L, index, &length);
    if (!weir_parse_rate(text, length, &amount, period_seconds)) amount = NAN;
  }
  if (!(amount > 0))
    weir_bad_value(L, index, name, "a rate above 0, such as 5, \"5/s\" or \"15/10s\"");
  return amount;
}

double check_rate(lua_State *L, int index, const char *name) {
  double period_seconds = 1;
  double amount = check_window(L, index, name, &period_seconds);
  return amount / period_seconds;
}

double check_burst(lua_State *L, int index) {
  double burst = to_quantity(L, index, NULL);
  if (!(burst >= 1)) weir_bad_value(L, index, "burst", "a number from 1 on");
  return burst;
}

bool is_callable(lua_State *L, int index) {
  if (lua_isfunction(L, index)) return true;
  if (luaL_getmetafield(L, index, "__call") == LUA_TNIL) return false;
  lua_pop(L, 1);
  return true;
}

void check_callable(lua_State *L, int index, const char *name) {
  if (!is_callable(L, index)) weir_bad_value(L, index, name, "a function");
}
