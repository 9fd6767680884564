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

/* Both take an error and its traceback from the top of the stack. The first leaves the error. */
void traceback_deliver(lua_State *L);
int traceback_rethrow(lua_State *L);

/* Whatever is raised next is a new error. Never raises. */
void traceback_forget(lua_State *L, runner *self);

#endif
