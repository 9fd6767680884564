/* The `weir` command. */
#ifndef BINDINGS_PROGRAM_CLI_H
#define BINDINGS_PROGRAM_CLI_H

#include "bindings/base/settings.h"

/* Reads a command line that has only options. False, with a message, if it is bad. */
bool cli_read_settings(int argc, char **argv, runtime_settings *settings);

/* Does what the command line asks for, and returns the exit status. */
int cli_run(int argc, char **argv);

#endif
