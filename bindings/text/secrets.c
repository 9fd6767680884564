#include "secrets.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "ascii.h"

enum { MIN_LENGTH_INSIDE_A_WORD = 4, FIRST_CAPACITY = 16 };

typedef struct secret {
  unsigned char *bytes;
  size_t length;
} secret;

/* The list is sorted, so the secrets that begin with the same bytes are neighbours. */
static struct {
  pthread_mutex_t mutex;
  secret *list;
  atomic_size_t count; /* it is also read without the mutex */
  size_t capacity, size_bytes, holders;
} set = {.mutex = PTHREAD_MUTEX_INITIALIZER};

typedef struct range {
  size_t first, end;
} range;

/* The first secret in the range whose byte at `depth` is at least `byte`. */
static size_t lower_bound(range among, size_t depth, int byte) {
  while (among.first < among.end) {
    size_t middle = among.first + (among.end - among.first) / 2;
    if (set.list[middle].length <= depth || set.list[middle].bytes[depth] < byte) {
      among.first = middle + 1;
    } else {
      among.end = middle;
    }
  }
  return among.first;
}

/* Of secrets that share their first `depth` bytes, those that go on with `byte`. */
static range narrow(range among, size_t depth, int byte) {
  return (range){lower_bound(among, depth, byte), lower_bound(among, depth, byte + 1)};
}

static bool begins_with_length(range among, size_t length) {
  return among.first < among.end && set.list[among.first].length == length;
}

static bool insert(const char *text, size_t length) {
  range among = {0, set.count};
  for (size_t depth = 0; depth < length && among.first < among.end; depth++) {
    among = narrow(among, depth, (unsigned char)text[depth]);
  }
  if (begins_with_length(among, length)) return true;
  size_t size_bytes = set.size_bytes + sizeof(secret) + length;
  if (size_bytes > (size_t)SECRETS_MAX_MIB << 20) return false;
  if (set.count == set.capacity) {
    size_t capacity = set.capacity ? set.capacity * 2 : FIRST_CAPACITY;
    secret *list = realloc(set.list, capacity * sizeof *list);
    if (!list) return false;
    set.list = list;
    set.capacity = capacity;
  }
  unsigned char *bytes = malloc(length);
  if (!bytes) return false;
  secret *place = set.list + among.first;
  memmove(place + 1, place, (set.count - among.first) * sizeof *place);
  *place = (secret){memcpy(bytes, text, length), length};
  set.count++;
  set.size_bytes = size_bytes;
  return true;
}

bool secrets_add(const char *text, size_t length) {
  while (length > 0 && ascii_is_blank(text[length - 1])) length--;
  for (; length > 0 && ascii_is_blank(*text); text++) length--;
  if (length == 0) return true;
  pthread_mutex_lock(&set.mutex);
  bool added = insert(text, length);
  pthread_mutex_unlock(&set.mutex);
  return added;
}

bool secrets_exist(void) { return set.count > 0; }

static int hex_value(char digit) {
  if (ascii_is_digit(digit)) return digit - '0';
  return ascii_is_among(ascii_lower(digit), "abcdef") ? ascii_lower(digit) - 'a' + 10 : -1;
}

/* Reads one byte and moves past it. `escape` is '%' for a URL, '\\' for JSON, or 0. */
static int decode(const char **cursor, const char *end, char escape) {
  static const char letters[] = "\"\\/nrt";
  static const char meanings[] = "\"\\/\n\r\t";
  const char *at = (*cursor)++;
  if (*at == '%' && escape == '%' && end - at > 2 && hex_value(at[1]) >= 0 &&
      hex_value(at[2]) >= 0) {
    *cursor += 2;
    return hex_value(at[1]) * 16 + hex_value(at[2]);
  }
  if (*at == '\\' && escape == '\\' && end - at > 1 && ascii_is_among(at[1], letters)) {
    *cursor += 1;
    return meanings[strchr(letters, at[1]) - letters];
  }
  return (unsigned char)*at;
}

/* Also sets `*read_length` to the number of bytes that it has looked at. */
static size_t match(const char *start, const char *end, bool begins_word, char escape,
                    size_t *read_length) {
  range among = {0, set.count};
  size_t longest = 0;
  const char *at = start;
  for (size_t depth = 0; at < end && among.first < among.end; depth++) {
    among = narrow(among, depth, decode(&at, end, escape));
    if (!begins_with_length(among, depth + 1)) continue;
    bool is_word = begins_word && (at == end || !ascii_is_alphanumeric(*at));
    if (is_word || depth + 1 >= MIN_LENGTH_INSIDE_A_WORD) longest = (size_t)(at - start);
  }
  *read_length = (size_t)(at - start);
  return longest;
}

size_t secrets_match(const char *text, size_t length, size_t at) {
  bool begins_word = at == 0 || !ascii_is_alphanumeric(text[at - 1]);
  size_t read_length = 0;
  pthread_mutex_lock(&set.mutex);
  size_t longest = match(text + at, text + length, begins_word, 0, &read_length);
  for (const char *escape = "%\\"; *escape; escape++) {
    if (!memchr(text + at, *escape, read_length)) continue;
    size_t escaped = match(text + at, text + length, begins_word, *escape, &(size_t){0});
    if (escaped > longest) longest = escaped;
  }
  pthread_mutex_unlock(&set.mutex);
  return longest;
}

void secrets_hold(void) {
  pthread_mutex_lock(&set.mutex);
  set.holders++;
  pthread_mutex_unlock(&set.mutex);
}

void secrets_release(void) {
  pthread_mutex_lock(&set.mutex);
  if (--set.holders == 0) {
    for (size_t i = 0; i < set.count; i++) free(set.list[i].bytes);
    free(set.list);
    set.list = NULL;
    set.count = set.capacity = set.size_bytes = 0;
  }
  pthread_mutex_unlock(&set.mutex);
}
