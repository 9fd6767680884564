#include "mask.h"

#include <string.h>

#include "ascii.h"
#include "secret_names.h"
#include "secrets.h"

#define QUOTES "\"'`"

/* These more likely belong to the sentence around a word than to the word. */
#define CLOSERS ".,:;)]}>"

static const mask_span NOTHING = {0, 0};

/* Gives NUL for a place outside the text, even one that has wrapped around below 0. */
static char peek(const masker *self, size_t at) {
  return (char)(at < self->length ? self->text[at] : '\0');
}

/* `word` is in lower case, and the text may be in either. */
static bool has_at(const masker *self, size_t at, const char *word) {
  while (*word && ascii_lower(peek(self, at++)) == *word) word++;
  return !*word;
}

static bool is_blank_or_end(const masker *self, size_t at) {
  return at >= self->length || ascii_is_blank(self->text[at]);
}

static bool closes_quotation(const masker *self, size_t at) {
  return ascii_is_among(peek(self, at), QUOTES) &&
         (is_blank_or_end(self, at + 1) || ascii_is_among(peek(self, at + 1), CLOSERS QUOTES));
}

static bool ends_word(const masker *self, size_t at) {
  return is_blank_or_end(self, at) || closes_quotation(self, at);
}

static bool ends_line(const masker *self, size_t at) {
  return at >= self->length || ascii_is_among(self->text[at], "\r\n") || closes_quotation(self, at);
}

static size_t word_end(const masker *self, size_t at) {
  while (!ends_word(self, at)) at++;
  return at;
}

static mask_span word_at(const masker *self, size_t from) {
  size_t to = word_end(self, from);
  while (to > from && ascii_is_among(self->text[to - 1], CLOSERS)) to--;
  return (mask_span){from, to};
}

static bool is_name_character(char c) {
  return ascii_is_alphanumeric(c) || ascii_is_among(c, "_-.");
}

/* URLs */

/* Whether a host has a colon after it, and then something other than a port. */
static bool has_bad_port(const masker *self, size_t host, size_t end) {
  const char *colon = memchr(self->text + host, ':', end - host);
  if (!colon || peek(self, host) == '[') return false;
  while (++colon < self->text + end && ascii_is_digit(*colon)) continue;
  return colon < self->text + end;
}

/* `colon` is that of "://". People leave "/", "?" and "#" unescaped in passwords, and Redis and
 * etcd addresses accept that. So the last "@" of the whole URL ends the password, unless the URL
 * is a sound one of the web, whose paths often have an "@". */
static mask_span find_credentials(masker *self, size_t colon) {
  size_t from = colon + strlen("://");
  size_t end = from;
  while (!ends_word(self, end) && !(self->text[end] == ':' && has_at(self, end, "://"))) end++;
  self->url_end = end;
  size_t host = from;
  size_t path = from;
  for (; path < end && !ascii_is_among(self->text[path], "/?#"); path++) {
    if (self->text[path] == '@') host = path + 1;
  }
  bool is_web = has_at(self, colon - 4, "http") || has_at(self, colon - 5, "https");
  bool may_go_on =
      is_web ? has_bad_port(self, host, path) : memchr(self->text + from, ':', path - from) != NULL;
  const char *last = may_go_on ? memrchr(self->text + path, '@', end - path) : NULL;
  if (!last) return host > from ? (mask_span){from, host - 1} : NOTHING;
  size_t to = (size_t)(last - self->text);
  /* After a "?", that "@" may as well be in the middle of a query. */
  return (mask_span){from, memchr(self->text + path, '?', to - path) ? word_at(self, to).to : to};
}

static bool begins_parameter(const masker *self, size_t from) {
  size_t at = from;
  while (is_name_character(peek(self, at)) || ascii_is_among(peek(self, at), "%[]")) at++;
  return at > from && peek(self, at) == '=';
}

/* `mark` is a "?" or a "&". A query may come without its URL, as in "GET /rows?page=2", and it may
 * go on after a space. */
static mask_span find_query(masker *self, size_t mark) {
  bool is_first = self->text[mark] == '?';
  if (!is_first && !self->saw_query) return NOTHING;
  if (!(is_first && mark < self->url_end) && !begins_parameter(self, mark + 1)) return NOTHING;
  self->saw_query = true;
  return word_at(self, mark + 1);
}

/* Named values */

/* The length of the quotation mark at `at`, or 0. In a quoted JSON text it has a backslash. */
static size_t quote_length(const masker *self, size_t at) {
  if (ascii_is_among(peek(self, at), QUOTES)) return 1;
  return peek(self, at) == '\\' && peek(self, at + 1) == '"' ? 2 : 0;
}

static mask_span inside_quotes(const masker *self, size_t opening) {
  size_t length = quote_length(self, opening);
  size_t at = opening + length;
  while (at + length <= self->length) {
    if (!memcmp(self->text + at, self->text + opening, length)) {
      return (mask_span){opening + length, at};
    }
    at += self->text[at] == '\\' ? 2 : 1;
  }
  return (mask_span){opening + length, self->length};
}

static mask_span with_brackets(const masker *self, size_t opening) {
  size_t at = opening;
  for (size_t depth = 0; at < self->length; at++) {
    depth += ascii_is_among(self->text[at], "[{");
    if (ascii_is_among(self->text[at], "]}") && --depth == 0) return (mask_span){opening, at + 1};
  }
  return (mask_span){opening, at};
}

static bool is_delimited(const masker *self, size_t at) {
  return quote_length(self, at) > 0 || ascii_is_among(peek(self, at), "[{");
}

/* Masking such a value again could swallow the text that has since been put after it. */
static bool is_masked(const masker *self, size_t at) {
  size_t after = at + strlen(MASK);
  return has_at(self, at, MASK) &&
         (ends_word(self, after) || ascii_is_among(peek(self, after), CLOSERS));
}

static mask_span value_at(const masker *self, size_t at) {
  if (closes_quotation(self, at) && is_blank_or_end(self, at + 1)) return NOTHING;
  if (quote_length(self, at) > 0) return inside_quotes(self, at);
  return is_delimited(self, at) ? with_brackets(self, at) : word_at(self, at);
}

static mask_span rest_of_line(const masker *self, size_t from) {
  size_t to = from;
  while (!ends_line(self, to)) to++;
  return (mask_span){from, to};
}

static mask_span name_ending_at(const masker *self, size_t end) {
  size_t from = end;
  while (end - from < MAX_SECRET_NAME_LENGTH && is_name_character(peek(self, from - 1))) from--;
  return (mask_span){from, end};
}

/* The name before a "=" or ":", as in `name=`, `name =`, `"name":` and `["name"] =`. */
static mask_span name_before(const masker *self, size_t sign) {
  size_t end = sign;
  end -= peek(self, end - 1) == ' ';
  end -= peek(self, end - 1) == ']';
  if (ascii_is_among(peek(self, end - 1), QUOTES)) end -= peek(self, end - 2) == '\\' ? 2 : 1;
  return name_ending_at(self, end);
}

static bool is_secret(const masker *self, mask_span name) {
  return name.to > name.from && secret_name(self->text + name.from, name.to - name.from);
}

static bool is_named(const masker *self, mask_span name, const char *ending) {
  return name.to - name.from >= strlen(ending) && has_at(self, name.to - strlen(ending), ending);
}

/* The values of these headers have spaces in them. */
static bool is_login_header(const masker *self, mask_span name) {
  return is_named(self, name, "authorization") || is_named(self, name, "cookie");
}

static size_t skip_spaces(const masker *self, size_t at) {
  while (peek(self, at) == ' ') at++;
  return at;
}

static mask_span find_after_equals(const masker *self, size_t sign) {
  mask_span name = name_before(self, sign);
  if (!is_secret(self, name)) return NOTHING;
  size_t value = sign + 1 + (peek(self, sign + 1) == '>');
  if (peek(self, sign - 1) == ' ' || peek(self, value - 1) == '>') {
    value = skip_spaces(self, value + (peek(self, value) == '='));
  }
  if (is_masked(self, value)) return NOTHING;
  /* A text that begins with an option is one word of a command, whatever spaces it has. */
  if (name.from == 0 && self->text[0] == '-') return (mask_span){value, self->length};
  bool has_spaces = is_login_header(self, name) && !is_delimited(self, value);
  return has_spaces ? rest_of_line(self, value) : value_at(self, value);
}

/* A colon also joins the parts of a message, as in "cannot read 'token': no such file". So the
 * text must look like JSON, a header or a line of YAML. */
static mask_span find_after_colon(const masker *self, size_t colon) {
  mask_span name = name_before(self, colon);
  if (!is_secret(self, name) || ascii_is_among(peek(self, name.from - 1), "/@")) return NOTHING;
  size_t value = skip_spaces(self, colon + 1);
  if (is_masked(self, value)) return NOTHING;
  if (is_delimited(self, value)) return value_at(self, value);
  if (quote_length(self, name.to) > 0) {
    size_t end = value;
    while (ascii_is_digit(peek(self, end))) end++;
    return (mask_span){value, end};
  }
  if (memchr(self->text + name.from, '.', name.to - name.from)) return NOTHING; /* a file */
  if (is_login_header(self, name)) return rest_of_line(self, value);
  if (has_at(self, name.from, "x-")) return word_at(self, value);
  bool is_plain_key = name.to - name.from == strlen("key") && is_named(self, name, "key");
  if (value == colon + 1 || is_plain_key) return NOTHING;
  size_t end = word_end(self, value);
  bool is_alone = ends_line(self, end) || peek(self, end - 1) == ',';
  return is_alone ? word_at(self, value) : NOTHING;
}

static mask_span find_after_option(const masker *self, size_t space) {
  mask_span name = name_ending_at(self, space);
  if (!secret_option(self->text + name.from, name.to - name.from)) return NOTHING;
  size_t value = skip_spaces(self, space);
  return peek(self, value) == '-' ? NOTHING : value_at(self, value);
}

/* The secret that the character at `at` introduces. */
static mask_span find(masker *self, size_t at) {
  switch (self->text[at]) {
    case ':':
      return has_at(self, at, "://") ? find_credentials(self, at) : find_after_colon(self, at);
    case '?':
    case '&': return find_query(self, at);
    case '=': return find_after_equals(self, at);
    case ' ': return find_after_option(self, at);
    default: return NOTHING;
  }
}

static void hide_until(masker *self, size_t end) {
  if (end > self->hidden_until) self->hidden_until = end;
}

/* Both kinds of secret are looked for inside each other, since they may overlap. */
static bool is_hidden(masker *self, size_t at) {
  if (at == self->found.from) hide_until(self, self->found.to);
  if (at >= self->found.to) self->found = find(self, at);
  if (secrets_exist()) hide_until(self, at + secrets_match(self->text, self->length, at));
  return at < self->hidden_until;
}

size_t mask_read(masker *self, char *out, size_t size) {
  size_t count = 0;
  while (count < size && (self->stars_due > 0 || self->at < self->length)) {
    if (self->stars_due > 0) {
      out[count++] = MASK[--self->stars_due];
      continue;
    }
    bool was_hiding = self->is_hiding;
    self->is_hiding = is_hidden(self, self->at);
    if (!self->is_hiding) {
      out[count++] = self->text[self->at];
    } else if (!was_hiding) {
      self->stars_due = strlen(MASK);
      self->has_masked = true;
    }
    self->at++;
  }
  return count;
}
