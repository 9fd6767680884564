/* The process's stdout and stderr, written without ever waiting for their readers.
 *
 * Text goes through stdio for as long as that cannot block. The rest joins a backlog, which a
 * thread writes out. Any thread may call these functions. */
#ifndef BINDINGS_CONSOLE_STANDARD_H
#define BINDINGS_CONSOLE_STANDARD_H

#include <stdio.h>

#include "engine/loop.h"

typedef struct standard_stream standard_stream;

/* A runtime that writes to the streams. Its loop is woken whenever a backlog has become short or
 * empty. */
typedef struct standard_user {
  weir_list link;
  weir_loop *loop;
} standard_user;

/* Registers a user. The first finds out what the streams lead to, and starts with no failure. */
void standard_join(standard_user *user, weir_loop *loop);

/* Deregisters a user. Its loop is not woken after this. */
void standard_leave(standard_user *user);

/* Whether this is the oldest user, which reports the failed writes of all. */
bool standard_is_first(const standard_user *user);

/* The stream for stdout or stderr, or NULL for any other file. */
standard_stream *standard_of(const FILE *file);

/* Writes the text, or adds it to the backlog. Returns 0 or an errno. */
int standard_write(standard_stream *self, const char *text, size_t length);

/* Flushes stdio's buffer, or leaves that to the backlog's thread. Returns 0 or an errno. */
int standard_flush(standard_stream *self);

/* Writes and flushes a command's bytes. If they end within a line, a newline is added before the
 * text of any other writer. `writer` tells commands apart; 0 never has a newline added after it. */
int standard_pass_on(standard_stream *self, const char *text, size_t length, int64_t writer);

typedef struct standard_state {
  uint64_t total, left; /* the bytes that have ever joined the backlog, and those still in it */
  uint64_t failures;
  int error; /* the errno of the latest failure */
} standard_state;

/* The stream's backlog and failures at this moment. */
standard_state standard_measure(standard_stream *self);

/* Writers that can wait do so while a backlog is longer than this. */
enum { STANDARD_LONG_BACKLOG = 1 << 20 };

/* Blocks until the backlog is empty, for at most that long. */
void standard_await_empty(standard_stream *self, int milliseconds);

/* Drops the backlog of a reader that has stalled. It counts as a failure. */
void standard_abandon(standard_stream *self);

/* A line-buffered file for weir's own messages. They go to stderr, after what is in stdout. */
FILE *standard_messages(void);

#endif
