/* The lines of --log: an object for each event, with its fields in the order of their names. */
#ifndef BINDINGS_REPORT_EVENT_LOG_H
#define BINDINGS_REPORT_EVENT_LOG_H

#include <lua.h>

/* core.log_writer() -> an event writer */
int event_log_open(lua_State *L);

#endif
