/* Running weir inside another program, as weir.h describes it. */
#include <stdio.h>

#include "bindings/base/runtime.h"
#include "cli.h"
#include "host.h"
#include "program.h"

enum { MAX_WORDS = 64 };

int weir_run_with(weir_control *control, const char *const options[], lua_CFunction load,
                  void *data) {
  char *words[MAX_WORDS + 1] = {"weir"};
  int count = 1;
  for (; options && options[count - 1] && count < MAX_WORDS; count++) {
    words[count] = (char *)options[count - 1];
  }
  if (count == MAX_WORDS && options[count - 1]) {
    fprintf(stderr, "weir: weir_run takes at most %d words of options\n", MAX_WORDS - 1);
    return BAD_COMMAND_LINE;
  }
  runtime_settings settings;
  if (!cli_read_settings(count, words, &settings)) return BAD_COMMAND_LINE;
  settings.control = control;
  return host_run(&settings, load, data);
}

int weir_run(const char *const options[], lua_CFunction load, void *data) {
  return weir_run_with(NULL, options, load, data);
}
