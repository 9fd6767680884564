#include "journal.h"

#include <sodium.h>
#include <stdlib.h>

#include "../codec/codec.h"
#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "connection.h"
#include "writer_thread.h"

typedef struct journal {
  writer_thread thread;
  row_index index;
  size_t charged;
  long long reused, damaged;
} journal;

/* The stack of the methods. `identify` has the scope in the place of the identity, and in that of
 * the id of the record around the work, whether the first value is a version. */
enum { SELF = 1, IDENTITY, LABEL, OUTER, VALUES };

/* In the first byte of what is hashed, beside the length of the scope. */
enum { HAS_VERSION = 0x80 };

static const char WAIT_LABEL[] = "the resume file";

static const unsigned char *identity_of(lua_State *L) {
  return (const unsigned char *)lua_tostring(L, IDENTITY);
}

static void charge_index(lua_State *L, journal *self) {
  if (self->index.bytes == self->charged) return;
  if (!weir_charge(L, self->index.bytes - self->charged)) raise_out_of_memory(L);
  self->charged = self->index.bytes;
}

static int raise_failure(lua_State *L, const journal *self, const char *verb) {
  return database_raise(L, &self->thread.file, &self->thread.failure, verb);
}

static int journal_identify(lua_State *L) {
  const journal *self = lua_touserdata(L, SELF);
  writer out;
  writer_open(&out, L);
  size_t length = 0;
  const char *scope = lua_tolstring(L, IDENTITY, &length);
  put(&out, &(unsigned char){(unsigned char)(length | (lua_toboolean(L, OUTER) ? HAS_VERSION : 0))},
      1);
  if (scope) put(&out, scope, length);
  const char *label = lua_tolstring(L, LABEL, &length);
  put(&out, label, length + 1);
  codec_write(&out, VALUES, CODEC_IDENTITY, "argument");
  unsigned char identity[IDENTITY_SIZE];
  crypto_generichash_blake2b(identity, sizeof identity, (unsigned char *)out.text, out.length, NULL,
                             0);
  uint32_t rows[MAX_CANDIDATES];
  bool may_be_kept = index_find(&self->index, identity, rows) > 0;
  /* Once a result could not be kept, no more work is to be paid for. */
  if (self->thread.has_failed && !may_be_kept) return raise_failure(L, self, "write");
  lua_pushlstring(L, (const char *)identity, sizeof identity);
  lua_pushinteger(L, may_be_kept ? rows[0] : 0);
  return 2;
}

/* The wait is brief, and is never interrupted: what is on disk must get into the index. */
static int ask(lua_State *L, journal *self, request *asked, lua_CFunction then) {
  asked->identity = identity_of(L);
  asked->op = weir_op_prepare_cleanup(L);
  luaL_argcheck(L, asked->op, SELF, "cannot wait here");
  writer_thread_submit(&self->thread, asked);
  return weir_op_wait(L, asked->op, WAIT_LABEL, NULL, NULL, then);
}

/* (request) -> whether it is sound, and its values */
static int decode(lua_State *L) {
  const request *loaded = lua_touserdata(L, 1);
  lua_pushboolean(L, true);
  int count = codec_read(L, loaded->value, loaded->length);
  if (count < 0) lua_pushboolean(L, false);
  return count < 0 ? 1 : count + 1;
}

static int loaded(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  request *asked = lua_touserdata(L, VALUES);
  if (asked->failed) return raise_failure(L, self, "read");
  self->damaged += asked->was_damaged;
  if (!asked->value) return 0;
  lua_pushcfunction(L, decode);
  lua_pushvalue(L, VALUES);
  int status = lua_pcall(L, 1, LUA_MULTRET, 0);
  free(asked->value);
  if (status != LUA_OK) return lua_error(L);
  if (!lua_toboolean(L, VALUES + 1)) {
    problem damage = {0};
    snprintf(damage.text, sizeof damage.text,
             "a result kept as '%.80s' is damaged; see weir state --help", lua_tostring(L, LABEL));
    return database_raise(L, &self->thread.file, &damage, "read");
  }
  self->reused++;
  luaL_checkstack(L, 1, NULL);
  bool is_safe = !asked->is_held || asked->outer_id == lua_tointeger(L, OUTER);
  lua_pushinteger(L, is_safe ? asked->record_id : ~asked->record_id);
  lua_replace(L, VALUES + 1);
  return lua_gettop(L) - VALUES;
}

static int journal_load(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  request wanted = {.kind = REQUEST_LOAD};
  if (index_find(&self->index, identity_of(L), wanted.rows) == 0) {
    return self->thread.has_failed ? raise_failure(L, self, "write") : 0;
  }
  request *asked = lua_newuserdatauv(L, sizeof *asked, 0);
  *asked = wanted;
  return ask(L, self, asked, loaded);
}

static int kept(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  const request *asked = lua_touserdata(L, -1);
  if (asked->failed) return raise_failure(L, self, "write");
  if (!index_add(&self->index, asked->identity, asked->rows[0])) return raise_out_of_memory(L);
  charge_index(L, self);
  lua_pushinteger(L, asked->rows[0]);
  lua_replace(L, OUTER);
  lua_pop(L, 2);
  return lua_gettop(L) - LABEL;
}

/* The id of the record's rows comes before the values. */
static int journal_keep(lua_State *L) {
  int64_t record_id = lua_tointeger(L, VALUES);
  lua_remove(L, VALUES);
  writer out;
  writer_open(&out, L);
  codec_write(&out, VALUES, CODEC_STORE, "result");
  bool is_short = out.text == out.first; /* and so on the C stack */
  request *asked = lua_newuserdatauv(L, sizeof *asked + (is_short ? out.length : 0), 0);
  *asked = (request){.kind = REQUEST_KEEP, .value = out.text, .length = out.length};
  asked->record_id = record_id;
  asked->is_held = !lua_isnil(L, OUTER);
  asked->outer_id = lua_tointeger(L, OUTER);
  if (is_short) asked->value = memcpy(asked + 1, out.text, out.length);
  asked->label = lua_tolstring(L, LABEL, &asked->label_length);
  return ask(L, lua_touserdata(L, SELF), asked, kept);
}

/* A request that nobody waits for, with that much room after it. NULL if there is no memory. */
static request *new_posted(request_kind kind, size_t length, size_t room) {
  request *posted = malloc(sizeof *posted + room);
  if (posted) *posted = (request){.kind = kind, .value = posted + 1, .length = length};
  return posted;
}

/* (journal, array of rows, their count) */
static int journal_release(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  size_t count = (size_t)lua_tointeger(L, 3);
  request *posted = new_posted(REQUEST_RELEASE, count, count * sizeof(uint32_t));
  if (!posted) return raise_out_of_memory(L);
  memcpy(posted->value, lua_touserdata(L, 2), count * sizeof(uint32_t));
  writer_thread_submit(&self->thread, posted);
  return 0;
}

static const char *copy_text(lua_State *L, int index, char **to) {
  size_t size = lua_rawlen(L, index) + 1;
  const char *copy = memcpy(*to, lua_tostring(L, index), size);
  *to += size;
  return copy;
}

/* (journal, sql, ...) */
static int journal_post(lua_State *L) {
  enum { SQL = 2 };
  journal *self = lua_touserdata(L, SELF);
  size_t count = (size_t)(lua_gettop(L) - SQL);
  size_t room = count * sizeof(parameter);
  for (int index = SQL; index <= lua_gettop(L); index++) room += lua_rawlen(L, index) + 1;
  request *posted = new_posted(REQUEST_STATEMENT, count, room);
  if (!posted) return raise_out_of_memory(L);
  parameter *each = posted->value;
  char *texts = (char *)(each + count);
  posted->label = copy_text(L, SQL, &texts);
  for (int index = SQL + 1; index <= lua_gettop(L); index++, each++) {
    if (lua_isinteger(L, index)) {
      *each = (parameter){SQLITE_INTEGER, .integer = lua_tointeger(L, index)};
    } else if (lua_type(L, index) == LUA_TNUMBER) {
      *each = (parameter){SQLITE_FLOAT, .number = lua_tonumber(L, index)};
    } else {
      *each = (parameter){SQLITE_TEXT, .text = copy_text(L, index, &texts), lua_rawlen(L, index)};
    }
  }
  writer_thread_submit(&self->thread, posted);
  return 0;
}

static int committed(lua_State *L) {
  const journal *self = lua_touserdata(L, SELF);
  return self->thread.has_failed ? raise_failure(L, self, "write") : 0;
}

static int journal_commit(lua_State *L) {
  lua_settop(L, IDENTITY);
  request *asked = lua_newuserdatauv(L, sizeof *asked, 0);
  *asked = (request){.kind = REQUEST_NOTHING};
  return ask(L, lua_touserdata(L, SELF), asked, committed);
}

static int journal_close(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  writer_thread_stop(&self->thread);
  index_free(&self->index);
  weir_refund(L, self->charged);
  self->charged = 0;
  lua_pushinteger(L, self->reused);
  lua_pushinteger(L, self->damaged);
  return 2;
}

static void start(void *data) {
  journal *self = data;
  writer_thread_start(&self->thread, &self->index);
}

static int started(lua_State *L) {
  journal *self = lua_touserdata(L, -1);
  const database *file = &self->thread.file;
  if (!self->thread.started) return database_raise(L, file, &file->problem, "open");
  charge_index(L, self);
  return 1;
}

int journal_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"identify", journal_identify}, {"load", journal_load},  {"keep", journal_keep},
      {"release", journal_release},   {"post", journal_post},  {"commit", journal_commit},
      {"close", journal_close},       {"__gc", journal_close}, {NULL, NULL},
  };
  if (sodium_init() < 0) return luaL_error(L, "cannot start libsodium");
  journal *self = lua_newuserdatauv(L, sizeof *self, 1);
  memset(self, 0, sizeof *self);
  set_methods(L, methods);
  connection_hand_over(L, 1, &self->thread.file);
  return weir_work(L, WAIT_LABEL, start, self, started);
}
