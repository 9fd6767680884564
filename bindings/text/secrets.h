/* The texts that scripts have given to weir.secret. The set belongs to the process, since a task in
 * one thread may show what another thread has declared. Any thread may call these functions. */
#ifndef BINDINGS_TEXT_SECRETS_H
#define BINDINGS_TEXT_SECRETS_H

#include <stdbool.h>
#include <stddef.h>

enum { SECRETS_MAX_MIB = 64 };

/* Keeps the set alive. Each runtime calls it as it starts. */
void secrets_hold(void);

/* Undoes secrets_hold. The last release empties the set. */
void secrets_release(void);

/* Keeps a copy of the text, without the white space around it. Returns false if memory is short or
 * the set has reached SECRETS_MAX_MIB. */
bool secrets_add(const char *text, size_t length);

/* Whether the set has any secret. It takes no lock. */
bool secrets_exist(void);

/* The length of the longest secret that begins at `text[at]`, or 0. It may be written as it is, or
 * with the escapes of a URL or of a JSON string. One of under four bytes counts only as a whole
 * word. Does not allocate. */
size_t secrets_match(const char *text, size_t length, size_t at);

#endif
