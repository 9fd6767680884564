/* libcsv reads each quoted cell, and other cells are cut at the separator. Given whole lines, it
 * would trim the spaces of those others, and either refuse an inch mark or let a broken quote by.
 */
#include "parser.h"

#include <csv.h>

#include "../common/line_end.h"
#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "guard.h"
#include "utf8.h"

/* So that a quote that is never closed does not take in the rest of a large file. */
enum { MAX_CELL = 16 << 20, MIN_GROWTH = 256 };

/* The user values, which `next` has at the same places of its stack, above the parser. */
enum { NAMES = 1, METATABLE, ROW, TEXT, USER_VALUES = TEXT };
enum { NAMES_AT = NAMES + 1, METATABLE_AT, ROW_AT };

/* A row that is being read. It takes several lines if a quoted cell does. */
typedef struct record {
  lua_Integer cells;
  bool too_wide;
  bool in_quotes;
  size_t quoted_length;
  bool spans_lines;
  size_t first_tabs, last_tabs, tabs; /* in its first line, its last, and all */
} record;

typedef struct parser {
  struct csv_parser library;
  char separator;
  bool quotes, doubts_quotes, spaced, raw;
  lua_Integer columns; /* 0 if rows are lists */
  lua_Integer needed;  /* the position of the last column that has a name */
  int named;

  const char *at, *end; /* what is left of the text */
  lua_Integer line, row_line;
  size_t ending; /* the length of the last row's line ending, or 0 for LF */
  record row;
  lua_State *L; /* while `next` runs; it stays set if that raises */
} parser;

static bool is_blank(const char *at, const char *end, char also) {
  while (at < end && (*at == ' ' || (*at >= '\t' && *at <= '\r') || *at == also)) at++;
  return at == end;
}

static void add_cell(parser *self, const char *text, size_t length) {
  lua_State *L = self->L;
  if (length > 0 && *text == '\'' && !self->raw && guard_is_needed(text, length)) text++, length--;
  lua_Integer position = ++self->row.cells;
  if (self->columns > 0) {
    if (lua_rawgeti(L, NAMES_AT, position) == LUA_TSTRING) {
      lua_pushlstring(L, text, length);
      lua_rawset(L, ROW_AT);
      return;
    }
    lua_pop(L, 1);
    if (is_blank(text, text + length, ' ')) return;
    self->row.too_wide |= position > self->columns;
    if (self->row.too_wide) return;
  }
  lua_pushlstring(L, text, length);
  lua_rawseti(L, ROW_AT, position);
}

static void on_quoted_cell(void *text, size_t length, void *data) {
  parser *self = data;
  self->row.in_quotes = false;
  add_cell(self, text, length);
}

static int is_space(unsigned char byte) { return byte == ' '; }

static const char *push_never_closed(const parser *self) {
  return lua_pushfstring(self->L, "the quote that opens cell %I is never closed",
                         self->row.cells + 1);
}

/* Gives libcsv more of a quoted cell. Returns the problem, if there is one. */
static const char *read_quoted(parser *self, const char *text, size_t length) {
  self->row.quoted_length += length;
  if (self->row.quoted_length > MAX_CELL) return push_never_closed(self);
  csv_set_blk_size(&self->library, self->row.quoted_length + MIN_GROWTH);
  if (csv_parse(&self->library, text, length, on_quoted_cell, NULL, self) == length) return NULL;
  if (csv_error(&self->library) != CSV_EPARSE) raise_out_of_memory(self->L);
  return lua_pushfstring(
      self->L, "text follows the closing quote of cell %I; a quote inside a cell is written twice",
      self->row.cells + 1);
}

/* Adds the cells of a line, which ends at `end`. Returns the problem, if there is one. */
static const char *read_cells(parser *self, const char *at, const char *end) {
  for (;;) {
    const char *separator = memchr(at, self->separator, (size_t)(end - at));
    const char *stop = separator ? separator : end;
    const char *first = at;
    while (first < stop && *first == ' ') first++;
    if (!self->row.in_quotes && self->quotes && first < stop && *first == '"') {
      self->row.in_quotes = true;
      self->row.quoted_length = 0;
    }
    if (self->row.in_quotes) {
      /* The last line may have no ending, but only an ending tells libcsv that the cell is over. */
      size_t ending = separator ? 1 : line_ending_length(end);
      const char *problem = read_quoted(self, at, (size_t)(stop - at) + ending);
      if (!problem && ending == 0) problem = read_quoted(self, "\n", 1);
      if (problem) return problem;
    } else {
      if (self->spaced) at = first;
      add_cell(self, at, (size_t)(stop - at));
    }
    if (!separator) return NULL;
    at = separator + 1;
  }
}

static void count_tabs(record *row, const char *at, const char *end) {
  for (row->last_tabs = 0; at < end; at++) row->last_tabs += *at == '\t';
  if (!row->spans_lines) row->first_tabs = row->last_tabs;
  row->tabs += row->last_tabs;
}

/* Many programs write tab-separated files with no quoting. Two stray quotes there look like one
 * cell that has tabs in it, and whose first and last lines are each as wide as a row. */
static bool may_be_several_rows(const record *row) {
  return row->tabs >= (size_t)row->cells && row->first_tabs == row->last_tabs && row->last_tabs > 0;
}

/* Drops the row, so that reading can go on with the next line. */
static int refuse(parser *self, const char *problem, const char *cause) {
  lua_State *L = self->L;
  csv_fini(&self->library, NULL, NULL, NULL);
  self->row = (record){0};
  lua_pushnil(L);
  lua_pushstring(L, problem);
  lua_pushstring(L, cause);
  self->L = NULL;
  return 3;
}

static int finish_row(parser *self) {
  lua_State *L = self->L;
  const record *row = &self->row;
  if (may_be_several_rows(row)) {
    const char *format = "the lines up to %I could be one row with a quoted cell, or several rows";
    return refuse(self, lua_pushfstring(L, format, self->line), "doubt");
  }
  if (row->too_wide || row->cells < self->needed) {
    const char *format = "the row has %I cells, and the header %I";
    return refuse(self, lua_pushfstring(L, format, row->cells, self->columns), "width");
  }
  lua_pushvalue(L, METATABLE_AT);
  lua_setmetatable(L, ROW_AT);
  static const char *const ENDINGS[] = {NULL, "\r", "\r\n", "\r\r\n"};
  if (row->spans_lines && self->ending > 0) lua_pushstring(L, ENDINGS[self->ending]);
  self->L = NULL;
  return lua_gettop(L) - ROW_AT + 1;
}

static void begin_row(parser *self) {
  lua_State *L = self->L;
  lua_settop(L, ROW_AT - 1);
  lua_createtable(L, self->columns > 0 ? 0 : (int)self->row.cells, self->named);
  self->row = (record){0};
  self->row_line = self->line;
}

static int parser_next(lua_State *L) {
  parser *self = lua_touserdata(L, 1);
  /* Memory ran out in the middle of a row, so there is no telling where the next one begins. */
  if (self->L) return raise_out_of_memory(L);
  self->L = L;
  bool is_last = lua_toboolean(L, 2);
  lua_settop(L, 1);
  lua_getiuservalue(L, 1, NAMES);
  lua_getiuservalue(L, 1, METATABLE);
  if (self->row.in_quotes) lua_getiuservalue(L, 1, ROW);
  while (self->at < self->end) {
    const char *at = self->at;
    const char *end = line_end(at, self->end);
    size_t ending = line_ending_length(end);
    self->at = end + ending;
    self->line++;
    if (self->row.in_quotes) {
      self->row.spans_lines = true;
    } else if (is_blank(at, end, self->separator)) {
      continue;
    } else {
      begin_row(self);
    }
    if (!is_utf8(at, end)) {
      self->row_line = self->line;
      return refuse(self, "this is not UTF-8", "encoding");
    }
    const char *problem = read_cells(self, at, end);
    if (problem) return refuse(self, problem, "quote");
    if (self->doubts_quotes && (self->row.in_quotes || self->row.spans_lines)) {
      count_tabs(&self->row, at, end);
    }
    if (self->row.in_quotes) continue;
    if (ending > 0) self->ending = *end == '\n' ? 0 : ending;
    return finish_row(self);
  }
  if (self->row.in_quotes && is_last) return refuse(self, push_never_closed(self), "quote");
  if (self->row.in_quotes) lua_setiuservalue(L, 1, ROW);
  self->L = NULL;
  return 0;
}

/* (parser, text) */
static int parser_feed(lua_State *L) {
  parser *self = lua_touserdata(L, 1);
  size_t length = 0;
  self->at = luaL_checklstring(L, 2, &length);
  self->end = self->at + length;
  lua_setiuservalue(L, 1, TEXT);
  return 0;
}

/* (parser, names, metatable, spaced) */
static int parser_name_columns(lua_State *L) {
  parser *self = lua_touserdata(L, 1);
  self->spaced = lua_toboolean(L, 4);
  self->columns = (lua_Integer)lua_rawlen(L, 2);
  for (lua_Integer position = 1; position <= self->columns; position++) {
    if (lua_rawgeti(L, 2, position) == LUA_TSTRING) self->needed = position, self->named++;
    lua_pop(L, 1);
  }
  lua_settop(L, 3);
  lua_setiuservalue(L, 1, METATABLE);
  lua_setiuservalue(L, 1, NAMES);
  return 0;
}

static int parser_lines(lua_State *L) {
  const parser *self = lua_touserdata(L, 1);
  lua_pushinteger(L, self->row_line);
  lua_pushinteger(L, self->line);
  return 2;
}

static int parser_collect(lua_State *L) {
  parser *self = lua_touserdata(L, 1);
  csv_free(&self->library);
  return 0;
}

/* (separator, lines before the text, quote, raw) */
int parser_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"feed", parser_feed},   {"next", parser_next},    {"name_columns", parser_name_columns},
      {"lines", parser_lines}, {"__gc", parser_collect}, {NULL, NULL},
  };
  lua_settop(L, 4);
  parser *self = lua_newuserdatauv(L, sizeof *self, USER_VALUES);
  *self = (parser){.separator = *luaL_checkstring(L, 1), .line = luaL_checkinteger(L, 2)};
  self->quotes = lua_isnil(L, 3) || lua_toboolean(L, 3);
  self->doubts_quotes = lua_isnil(L, 3) && self->separator == '\t';
  self->raw = lua_toboolean(L, 4);
  csv_init(&self->library, CSV_STRICT);
  csv_set_delim(&self->library, (unsigned char)self->separator);
  csv_set_space_func(&self->library, is_space);
  set_methods(L, methods);
  return 1;
}
