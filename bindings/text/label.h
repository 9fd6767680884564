/* Short texts for messages. They are built without allocating, so they work with no memory left
 * and while the engine's lists are being walked. */
#ifndef BINDINGS_TEXT_LABEL_H
#define BINDINGS_TEXT_LABEL_H

#include <lua.h>
#include <stdbool.h>

/* A zeroed label is empty. What does not fit is cut off. */
typedef struct label {
  size_t length;
  char text[400];
} label;

/* Appends as printf does. It does not mask, so use label_add_text for a user's text. */
void label_add(label *to, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* How many bytes the control character at `text` has, or 0 if there is none. */
static inline size_t label_control_length(const char *text) {
  const unsigned char *at = (const unsigned char *)text;
  if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) return 2;
  return at[0] < ' ' || at[0] == 0x7F;
}

/* Adds at most `max` bytes of a user's text, masked, and with control characters made visible. */
void label_add_text(label *to, const char *text, size_t length, size_t max);

/* Adds a value much as a script would write it; of a table, a few entries. Secrets are masked.
 * Needs 4 stack slots. */
void label_add_value(label *to, lua_State *L, int index);

/* Whether the value at `index` is a string such as "--password". Never raises. */
bool label_is_secret_option(lua_State *L, int index);

#endif
