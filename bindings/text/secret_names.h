/* Tells from the name of a field, a header or a command's option whether its value is a secret. */
#ifndef BINDINGS_TEXT_SECRET_NAMES_H
#define BINDINGS_TEXT_SECRET_NAMES_H

#include <stdbool.h>
#include <stddef.h>

/* Only this many bytes at the end of a name are looked at. */
enum { MAX_SECRET_NAME_LENGTH = 64 };

/* Whether a value of this name is a secret: true for "api_key", "accessToken" and "PGPASSWORD",
 * but not for "max_tokens" or "monkey". */
bool secret_name(const char *name, size_t length);

/* Whether a command's word is an option such as "--password", so that the next word is a secret. */
bool secret_option(const char *word, size_t length);

#endif
