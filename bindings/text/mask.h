/* Keeps secrets out of the text that weir shows. These become MASK:
 *
 * - the user, the password and the query of a URL;
 * - a value after a name that secret_names.h knows, as in `token=x`, `"token": "x"`, `--token x`
 *   and `Authorization: x`;
 * - the texts in secrets.h.
 *
 * Mask a text before cutting or escaping it, since the rules need to see the whole of a secret. A
 * text may be masked again as a part of a longer one. Nothing here allocates, and the first two
 * rules take time in proportion to the text. */
#ifndef BINDINGS_TEXT_MASK_H
#define BINDINGS_TEXT_MASK_H

#include <stdbool.h>
#include <stddef.h>

#define MASK "***"

typedef struct mask_span {
  size_t from, to;
} mask_span;

/* Gives out a masked text in pieces, so a caller that shows only the beginning pays only for that.
 * Set `text` and `length`, and zero the rest. */
typedef struct masker {
  const char *text;
  size_t length;
  bool has_masked; /* in what has been read so far */

  size_t at;
  size_t hidden_until;
  mask_span found; /* the latest that a URL or a name has given; it may lie ahead */
  size_t url_end;
  size_t stars_due;
  bool is_hiding, saw_query;
} masker;

/* Writes the next `size` bytes, with no terminator. Returns how many, which is fewer at the end. */
size_t mask_read(masker *self, char *out, size_t size);

#endif
