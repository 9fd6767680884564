#include "journal.h"

#include <sodium.h>
#include <stdlib.h>

#include "../codec/codec.h"
#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "scribe.h"

typedef struct journal {
  scribe scribe;
  row_index index;
  size_t charged;
  long long reused;
  bool broken; /* a result could not be kept, so no more work is to be paid for */
} journal;

/* The stack of the methods. `identify` has the scope in the place of the identity. */
enum { SELF = 1, IDENTITY, LABEL, VALUES };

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
  return database_raise(L, &self->scribe.file, &self->scribe.failure, verb);
}

static int journal_identify(lua_State *L) {
  const journal *self = lua_touserdata(L, SELF);
  writer out;
  writer_open(&out, L);
  size_t length = 0;
  const char *scope = lua_tolstring(L, IDENTITY, &length);
  put(&out, &(char){(char)length}, 1);
  if (scope) put(&out, scope, length);
  const char *label = lua_tolstring(L, LABEL, &length);
  put(&out, label, length + 1);
  codec_write(&out, VALUES, CODEC_IDENTITY, "argument");
  unsigned char identity[IDENTITY_SIZE];
  crypto_generichash_blake2b(identity, sizeof identity, (unsigned char *)out.text, out.length, NULL,
                             0);
  uint32_t rows[MOST_CANDIDATES];
  bool may_be_kept = index_find(&self->index, identity, rows) > 0;
  if (self->broken && !may_be_kept) return raise_failure(L, self, "write");
  lua_pushlstring(L, (const char *)identity, sizeof identity);
  lua_pushboolean(L, may_be_kept);
  return 2;
}

/* The wait is brief, and is never interrupted: what is on disk must get into the index. */
static int ask(lua_State *L, journal *self, errand *asked, lua_CFunction then) {
  asked->identity = identity_of(L);
  asked->op = weir_op_prepare_cleanup(L);
  luaL_argcheck(L, asked->op, SELF, "cannot wait here");
  scribe_ask(&self->scribe, asked);
  return weir_op_wait(L, asked->op, WAIT_LABEL, NULL, NULL, then);
}

/* (errand) -> whether it is sound, and its values */
static int decode(lua_State *L) {
  const errand *loaded = lua_touserdata(L, 1);
  lua_pushboolean(L, true);
  int count = codec_read(L, loaded->value, loaded->length);
  if (count < 0) lua_pushboolean(L, false);
  return count < 0 ? 1 : count + 1;
}

static int loaded(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  errand *asked = lua_touserdata(L, VALUES);
  if (asked->failed) return raise_failure(L, self, "read");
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
    return database_raise(L, &self->scribe.file, &damage, "read");
  }
  self->reused++;
  return lua_gettop(L) - VALUES;
}

static int journal_load(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  errand wanted = {0};
  if (index_find(&self->index, identity_of(L), wanted.rows) == 0) {
    return self->broken ? raise_failure(L, self, "write") : 0;
  }
  errand *asked = lua_newuserdatauv(L, sizeof *asked, 0);
  *asked = wanted;
  return ask(L, self, asked, loaded);
}

static int kept(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  const errand *asked = lua_touserdata(L, -1);
  self->broken |= asked->failed;
  if (asked->failed) return raise_failure(L, self, "write");
  if (!index_add(&self->index, asked->identity, asked->rows[0])) return raise_out_of_memory(L);
  charge_index(L, self);
  lua_pop(L, 2);
  return lua_gettop(L) - LABEL;
}

static int journal_keep(lua_State *L) {
  writer out;
  writer_open(&out, L);
  codec_write(&out, VALUES, CODEC_STORE, "result");
  bool is_short = out.text == out.first; /* and so on the C stack */
  errand *asked = lua_newuserdatauv(L, sizeof *asked + (is_short ? out.length : 0), 0);
  *asked = (errand){.value = out.text, .length = out.length};
  if (is_short) asked->value = memcpy(asked + 1, out.text, out.length);
  asked->label = lua_tolstring(L, LABEL, &asked->label_length);
  return ask(L, lua_touserdata(L, SELF), asked, kept);
}

static int journal_close(lua_State *L) {
  journal *self = lua_touserdata(L, SELF);
  scribe_stop(&self->scribe);
  if (self->reused > 0) {
    fflush(stdout);
    fprintf(stderr, "weir: reused %lld result%s from %s\n", self->reused,
            self->reused == 1 ? "" : "s", self->scribe.file.settings.path);
  }
  index_free(&self->index);
  weir_refund(L, self->charged);
  self->charged = 0;
  self->reused = 0;
  return 0;
}

static void start(void *data) {
  journal *self = data;
  scribe_start(&self->scribe, &self->index);
}

static int started(lua_State *L) {
  journal *self = lua_touserdata(L, -1);
  const database *file = &self->scribe.file;
  if (!self->scribe.started) return database_raise(L, file, &file->problem, "open");
  charge_index(L, self);
  return 1;
}

int journal_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"identify", journal_identify}, {"load", journal_load}, {"keep", journal_keep},
      {"__gc", journal_close},        {NULL, NULL},
  };
  if (sodium_init() < 0) return luaL_error(L, "cannot start libsodium");
  journal *self = lua_newuserdatauv(L, sizeof *self, 1);
  memset(self, 0, sizeof *self);
  database_init(&self->scribe.file, L, 1);
  set_methods(L, methods);
  return weir_work(L, WAIT_LABEL, start, self, started);
}
