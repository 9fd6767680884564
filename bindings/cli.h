/* The `weir` command. */
#ifndef BINDINGS_CLI_H
#define BINDINGS_CLI_H

/* Returns the exit status. */
int cli_run(int argc, char **argv);

#endif
