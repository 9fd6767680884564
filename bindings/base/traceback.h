/* Where an error came from, in the script's own lines.
 *
 * weir catches errors and raises them again, and hands them from task to task, always unchanged.
 * So the traceback travels beside the error, in the runner. */
#ifndef BINDINGS_BASE_TRACEBACK_H
#define BINDINGS_BASE_TRACEBACK_H

#include "runner.h"

/* What a runner knows of the error that it keeps. */
typedef enum error_origin {
  NO_ERROR_KEPT,
  ERROR_RAISED,    /* here, just now */
  ERROR_PASSED_ON, /* by weir, after catching it */
  ERROR_DELIVERED, /* from another task */
} error_origin;

/* The message handler of all of weir's protected calls. */
int traceback_handler(lua_State *L);

/* Pushes the traceback of the error at `index`, or nil. Never raises. */
void traceback_push(lua_State *L, int index);

/* Pops a traceback, and keeps it for the error below it, which has come from another task. The
 * error stays on top. */
void traceback_deliver(lua_State *L);

/* With an error and its traceback on top, raises the error again and keeps that traceback. */
int traceback_rethrow(lua_State *L);

/* Drops the kept error, so that whatever is raised next counts as new. Never raises. */
void traceback_forget(lua_State *L, runner *self);

#endif
