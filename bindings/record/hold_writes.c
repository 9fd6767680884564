#include "hold_writes.h"

#include <string.h>

#include "bindings/console/screen.h"
#include "bindings/text/script_line.h"
#include "hold.h"

void hold_for_buffer(runtime *rt, hold_buffer *buffer) {
  record *current = hold_current(rt);
  if (!current || buffer->writer == current) return;
  if (buffer->writer) record_release_buffer(buffer, buffer->flush(buffer));
  buffer->writer = current;
  weir_list_append(&current->buffers, &buffer->link);
}

void hold_release_buffer(hold_buffer *buffer, bool is_written) {
  if (buffer->writer) record_release_buffer(buffer, is_written);
}

void hold_for_stdout(runtime *rt) {
  record *current = hold_current(rt);
  if (!current || current->has_printed) return;
  current->has_printed = true;
  if (weir_list_linked(&current->printing)) return;
  current->stdout_failures = standard_measure(standard_of(stdout)).failures;
}

void hold_housekeeping(runtime *rt) {
  if (weir_list_empty(&record_floor_of(rt)->printing)) return;
  standard_state state = standard_measure(standard_of(stdout));
  while (!weir_list_empty(&record_floor_of(rt)->printing)) {
    record *self = weir_container_of(record_floor_of(rt)->printing.next, record, printing);
    bool has_failed = state.failures > self->stdout_failures;
    if (!has_failed && self->backlog_mark > state.total - state.left) return;
    if (has_failed) record_invalidate(self);
    weir_list_remove(&self->printing);
    self->waits--;
    record_review(rt, self);
  }
}

void hold_refuse(lua_State *L, int64_t maker_id, hold_reason why, const char *name) {
  static const char *const actions[] = {
      [HOLD_CHANNEL] = "sends to a channel, whose values a kill would lose",
      [HOLD_DRAFT] = "writes to the draft of '%s', which a kill would lose",
      [HOLD_EMPTIED_FILE] = "writes to '%s', which the next run would empty",
      [HOLD_COMMAND] = "writes to the command '%s', whose work a kill would lose",
  };
  static const char *const advice[] = {
      [HOLD_CHANNEL] = "send its result outside it",
      [HOLD_DRAFT] = "write its result outside it, or use csv.writer or json.writer",
      [HOLD_EMPTIED_FILE] = "write its result outside it, or open the file with \"a\"",
      [HOLD_COMMAND] = "write its result outside it",
  };
  runtime *rt = runtime_of(L);
  const char *refused = record_refuse(hold_current(rt), maker_id);
  if (!refused || record_floor_of(rt)->warned >> why & 1) return;
  record_floor_of(rt)->warned |= 1U << why;
  label shown = {0};
  label work = {0};
  label text = {0};
  label_add_text(&shown, name, strlen(name), 120);
  label_add_text(&work, refused, strlen(refused), 60);
  if (script_add_line(&text, L)) label_add(&text, ": ");
  label_add(&text, *refused ? "results of '%s'" : "recorded results", work.text);
  label_add(&text, " are not kept: the work ");
  label_add(&text, actions[why], shown.text);
  screen_clear();
  fprintf(standard_messages(),
          "weir: %s; record only the step that makes the value, with weir.step, and %s\n",
          text.text, advice[why]);
}

int hold_note_print(lua_State *L) {
  hold_for_stdout(runtime_of(L));
  return 0;
}
