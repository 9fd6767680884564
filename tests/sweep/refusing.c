/* Linked into the sweep, and under the sanitizers into the drivers, which any weir may then load.
 */
#include "refusing.h"

#include <stddef.h>

#pragma weak sweep_refuses

static bool refuses(void) { return sweep_refuses && sweep_refuses(); }

// NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker fixes these names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__wrap_malloc(size_t size) { return refuses() ? NULL : __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) {
  return refuses() ? NULL : __real_calloc(count, size);
}
void *__wrap_realloc(void *block, size_t size) {
  return refuses() ? NULL : __real_realloc(block, size);
}
// NOLINTEND(*reserved-identifier,cert-dcl*)
