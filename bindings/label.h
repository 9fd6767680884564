/* Short texts for messages. They are built without allocating, so they work with no memory left
 * and while the engine's lists are being walked. */
#ifndef BINDINGS_LABEL_H
#define BINDINGS_LABEL_H

#include <lua.h>

/* A zeroed label is empty. What does not fit is cut off. */
typedef struct label {
  size_t length;
  char text[400];
} label;

void label_add(label *to, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds at most `most` bytes of a user's text, with control characters made visible. */
void label_add_text(label *to, const char *text, size_t length, size_t most);

/* Adds a value much as a script would write it; of a table, a few entries. Needs 4 stack slots. */
void label_add_value(label *to, lua_State *L, int index);

#endif
