/* The lines of --trace, in Chrome's trace event format: a process for each queue, and a thread for
 * each of its slots. They begin with the opening bracket. The format lets the closing one be
 * missing, so a trace that is cut short opens too. */
#ifndef BINDINGS_REPORT_EVENT_TRACE_H
#define BINDINGS_REPORT_EVENT_TRACE_H

#include <lua.h>

/* core.trace_writer() -> an event writer */
int event_trace_open(lua_State *L);

#endif
