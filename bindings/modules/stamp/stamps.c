#include "stamps.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <sodium.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../common/error_code.h"
#include "weir.h"

enum { FIELD_SIZE = 8, DIGEST_SIZE = 32, READ_SIZE = 64 << 10 };

/* The fields of a stamp. */
enum { SIZE, MODIFIED, INODE, CHANGED, FIELD_COUNT, STAMP_SIZE = FIELD_COUNT * FIELD_SIZE };

/* In place of the size, for what is not a regular file. */
enum { DIRECTORY = -1, SPECIAL = -2 };

enum { SECOND_NS = 1000000000, MILLISECOND_NS = 1000000 };

/* How long two changes of a file may get the same time. A file system whose times are whole
 * seconds may count in twos. */
enum { FINE_TICK_MS = 20, COARSE_TICK_MS = 2020 };

/* From this size on, waiting for the tick to end costs less than hashing again in the next run. */
enum { LARGE_FILE_SIZE = 8 << 20 };

/* The stack of both calls. */
enum { PATHS = 1, STAMPS, BATCH };

typedef struct entry {
  const char *path; /* the list on the stack keeps it alive */
  int error;
  unsigned char bytes[STAMP_SIZE + DIGEST_SIZE];
} entry;

typedef struct batch {
  size_t count;
  entry entries[];
} batch;

/* Times wrap around after the year 2262, which does no harm where they are only compared. */
static uint64_t to_ns(struct timespec time) {
  return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

static void set_field(entry *self, size_t field, uint64_t value) {
  for (size_t i = 0; i < FIELD_SIZE; i++, value >>= 8) {
    self->bytes[field * FIELD_SIZE + i] = (unsigned char)value;
  }
}

static void set_stamp(entry *self, const struct stat *status) {
  if (!S_ISREG(status->st_mode)) {
    set_field(self, SIZE, (uint64_t)(S_ISDIR(status->st_mode) ? DIRECTORY : SPECIAL));
    return;
  }
  set_field(self, SIZE, (uint64_t)status->st_size);
  set_field(self, MODIFIED, to_ns(status->st_mtim));
  set_field(self, INODE, status->st_ino);
  set_field(self, CHANGED, to_ns(status->st_ctim));
}

static void stat_all(void *data) {
  batch *self = data;
  for (size_t i = 0; i < self->count && !weir_work_cancelled(); i++) {
    entry *each = &self->entries[i];
    struct stat status;
    each->error = stat(each->path, &status) == 0 ? 0 : errno;
    if (!each->error) set_stamp(each, &status);
  }
}

/* How long the file could still be changed without getting another stamp. */
static int64_t ms_left_of_tick(const struct stat *status) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  int64_t age_ms = (int64_t)(to_ns(now) - to_ns(status->st_ctim)) / MILLISECOND_NS;
  return (status->st_ctim.tv_nsec == 0 ? COARSE_TICK_MS : FINE_TICK_MS) - age_ms;
}

static int hash_contents(int descriptor, unsigned char digest[DIGEST_SIZE]) {
  crypto_generichash_blake2b_state state;
  crypto_generichash_blake2b_init(&state, NULL, 0, DIGEST_SIZE);
  unsigned char chunk[READ_SIZE];
  for (ssize_t length; (length = read(descriptor, chunk, sizeof chunk)) != 0;) {
    if (length < 0 && errno != EINTR) return errno;
    if (weir_work_cancelled()) return ECANCELED;
    if (length > 0) crypto_generichash_blake2b_update(&state, chunk, (size_t)length);
  }
  crypto_generichash_blake2b_final(&state, digest, DIGEST_SIZE);
  return 0;
}

/* The stamp is taken first, so a change during the reading shows as a later stamp. */
static int read_open_file(entry *self, int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) return errno;
  set_stamp(self, &status);
  if (!S_ISREG(status.st_mode)) return 0;
  int64_t left_ms = ms_left_of_tick(&status);
  if (left_ms > 0 && left_ms <= FINE_TICK_MS && status.st_size >= LARGE_FILE_SIZE) {
    uv_sleep((unsigned)left_ms);
    left_ms = ms_left_of_tick(&status);
  }
  if (left_ms > 0) set_field(self, CHANGED, 0);
  return hash_contents(descriptor, self->bytes + STAMP_SIZE);
}

static void read_all(void *data) {
  batch *self = data;
  for (size_t i = 0; i < self->count && !weir_work_cancelled(); i++) {
    entry *each = &self->entries[i];
    int descriptor = open(each->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    each->error = descriptor < 0 ? errno : read_open_file(each, descriptor);
    if (descriptor >= 0) close(descriptor);
    if (each->error) return;
  }
}

static int run(lua_State *L, void (*work)(void *data), lua_CFunction then) {
  lua_settop(L, STAMPS);
  size_t count = lua_rawlen(L, PATHS);
  batch *self = lua_newuserdatauv(L, sizeof *self + count * sizeof(entry), 0);
  self->count = count;
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, PATHS, (lua_Integer)i + 1);
    self->entries[i] = (entry){.path = lua_tostring(L, -1)};
    lua_pop(L, 1);
  }
  return weir_work(L, "the file system", work, self, then);
}

static int give_stamps(lua_State *L) {
  const batch *self = lua_touserdata(L, BATCH);
  for (size_t i = 0; i < self->count; i++) {
    lua_rawgeti(L, PATHS, (lua_Integer)i + 1);
    if (self->entries[i].error) {
      lua_pushboolean(L, false);
    } else {
      lua_pushlstring(L, (const char *)self->entries[i].bytes, STAMP_SIZE);
    }
    lua_rawset(L, STAMPS);
  }
  return 0;
}

static int give_digests(lua_State *L) {
  const batch *self = lua_touserdata(L, BATCH);
  lua_newtable(L);
  for (size_t i = 0; i < self->count; i++) {
    const entry *each = &self->entries[i];
    if (each->error) {
      lua_pushnil(L);
      push_error_code(L, each->error);
      lua_pushstring(L, each->path);
      return 4;
    }
    lua_pushlstring(L, (const char *)each->bytes, sizeof each->bytes);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

int stamps_stat(lua_State *L) { return run(L, stat_all, give_stamps); }

int stamps_read(lua_State *L) { return run(L, read_all, give_digests); }
