#include "event_writer.h"

#include "bindings/modules/common/utf8.h"
#include "bindings/text/digits.h"

/* Lines are handed over once they come to PIECE_SIZE. */
enum { PIECE_SIZE = 32 << 10, FIRST_ROOM = 8 << 10 };

/* The most that a line takes for its names and numbers, and for one byte of a text. */
enum { LINE_OVERHEAD = 512, ESCAPE_LENGTH = sizeof "\\u0000" - 1 };

/* The writer is at `index`. */
static void reserve(lua_State *L, event_writer *self, int index, size_t room) {
  if (room <= (size_t)(self->limit - self->end)) return;
  size_t size = (size_t)(self->end - self->text) + room + PIECE_SIZE;
  char *text = lua_newuserdatauv(L, size, 0);
  size_t length = (size_t)(self->end - self->text); /* less now, if a finalizer has logged */
  if (length > 0) memcpy(text, self->text, length);
  lua_setiuservalue(L, index, WRITER_BUFFER);
  self->text = text;
  self->end = text + length;
  self->limit = text + size;
}

void event_writer_begin_line(lua_State *L, event_writer *self, const event *subject) {
  size_t texts_size = ESCAPE_LENGTH * (subject->size - sizeof *subject);
  reserve(L, self, WRITER_INDEX,
          LINE_OVERHEAD + texts_size + (MAX_DIGITS + 1) * subject->need_count);
}

void put_digits(event_writer *self, int64_t number, int min_digits) {
  self->end = digits_write(self->end, (uint64_t)number, min_digits);
}

static char *put_hex(char *out, const char *prefix, unsigned char byte) {
  out = stpcpy(out, prefix);
  *out++ = "0123456789abcdef"[byte >> 4];
  *out++ = "0123456789abcdef"[byte & 15];
  return out;
}

static char *put_escape(char *out, unsigned char byte) {
  static const char plain[] = "\"\\\n\r\t\b\f";
  const char *known = strchr(plain, byte);
  if (!known) return put_hex(out, byte < ' ' ? "\\u00" : "\\\\x", byte);
  *out++ = '\\';
  *out++ = "\"\\nrtbf"[known - plain];
  return out;
}

void put_string(event_writer *self, const char *text) {
  char *out = self->end;
  *out++ = '"';
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    if (*at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\') {
      *out++ = (char)*at++;
      continue;
    }
    size_t length = *at >= 0x80 ? utf8_sequence_length(at) : 0;
    if (length == 0) out = put_escape(out, *at++);
    while (length-- > 0) *out++ = (char)*at++;
  }
  *out++ = '"';
  self->end = out;
}

static event_writer **place_of(lua_State *L, event_format format) {
  return &report_floor_of(runtime_of(L))->watch.writers[format];
}

int event_writer_add(lua_State *L) {
  event_writer **place = place_of(L, (event_format)lua_tointeger(L, 2));
  event_writer *self = *place;
  lua_rawgetp(L, LUA_REGISTRYINDEX, place);
  self->add(L, self, lua_touserdata(L, 1));
  if (self->end - self->text < PIECE_SIZE) return 0;
  lua_getiuservalue(L, WRITER_INDEX, WRITER_ON_FULL);
  lua_call(L, 0, 0);
  return 0;
}

/* (writer, function to call when it has a piece to write) */
static int writer_start(lua_State *L) {
  event_writer *self = lua_touserdata(L, 1);
  lua_setiuservalue(L, 1, WRITER_ON_FULL);
  lua_rawsetp(L, LUA_REGISTRYINDEX, place_of(L, self->format));
  *place_of(L, self->format) = self;
  return 0;
}

/* (writer) */
static int writer_stop(lua_State *L) {
  *place_of(L, ((event_writer *)lua_touserdata(L, 1))->format) = NULL;
  return 0;
}

/* (writer, unbuffered file, line) -> as file:write. Writes the lines that it has gathered, and then
 * that one. It allocates nothing, so a lack of memory cannot keep them from the file. */
static int writer_write(lua_State *L) {
  event_writer *self = lua_touserdata(L, 1);
  const luaL_Stream *stream = lua_touserdata(L, 2);
  if (!stream->closef) return luaL_error(L, "the file is closed"); /* for a very late finalizer */
  FILE *file = stream->f;
  size_t length = (size_t)(self->end - self->text);
  size_t line_length = 0;
  const char *line = luaL_optlstring(L, 3, "", &line_length);
  self->end = self->text;
  bool is_written = fwrite(self->text, 1, length, file) == length &&
                    fwrite(line, 1, line_length, file) == line_length;
  return luaL_fileresult(L, is_written, NULL);
}

void *event_writer_new(lua_State *L, event_format format, event_format_fn *add, size_t size,
                       int values) {
  static const luaL_Reg methods[] = {
      {"start", writer_start},
      {"stop", writer_stop},
      {"write", writer_write},
      {NULL, NULL},
  };
  event_writer *self = memset(lua_newuserdatauv(L, size, WRITER_VALUES_END - 1 + values), 0, size);
  *self = (event_writer){.format = format, .add = add};
  reserve(L, self, lua_gettop(L), FIRST_ROOM);
  luaL_newlib(L, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);
  return self;
}
