/* Loads the program that a command line names. */
#ifndef BINDINGS_PROGRAM_PROGRAM_H
#define BINDINGS_PROGRAM_PROGRAM_H

#include <lua.h>

enum { PROGRAM_MAX_CHUNKS = 32, BAD_COMMAND_LINE = 2 };

typedef struct program {
  int argc;
  char **argv;
  int script;                             /* its position in argv, or argc if there is none */
  const char *chunks[PROGRAM_MAX_CHUNKS]; /* of -e */
  int chunk_count;
} program;

/* (program) -> the main task's job and arguments. Also sets `arg` and the search paths. */
int program_load(lua_State *L);

#endif
