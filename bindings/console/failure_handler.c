#include "failure_handler.h"

#include <stdlib.h>
#include <string.h>

#include "bindings/base/control.h"
#include "bindings/text/mask.h"
#include "bindings/text/print.h"
#include "screen.h"

bool failure_handler_is_set(const runtime *rt) {
  return rt->settings.control && rt->settings.control->on_failure;
}

/* The caller frees the copy. NULL if `text` is, or if there is no memory. */
static char *copy_masked(const char *text) {
  if (!text) return NULL;
  masker measured = {.text = text, .length = strlen(text)};
  masker copied = measured;
  char piece[256];
  size_t length = 0;
  for (size_t count; (count = mask_read(&measured, piece, sizeof piece)) > 0;) length += count;
  char *copy = malloc(length + 1);
  if (copy) copy[mask_read(&copied, copy, length)] = '\0';
  return copy;
}

void failure_handler_call(const runtime *rt, weir_failure failure) {
  char *message = copy_masked(failure.message);
  char *traceback = copy_masked(failure.traceback);
  failure.message = message ? message : "not enough memory";
  failure.traceback = traceback;
  rt->settings.control->on_failure(&failure, rt->settings.control->failure_data);
  free(message);
  free(traceback);
}

void failure_of_run(const runtime *rt, const char *kind, const char *message) {
  if (failure_handler_is_set(rt)) {
    failure_handler_call(rt, (weir_failure){.kind = kind, .message = message});
    return;
  }
  screen_clear();
  flockfile(standard_messages());
  fputs("weir: ", standard_messages());
  print_masked(standard_messages(), message);
  fputs("\n", standard_messages());
  funlockfile(standard_messages());
}
