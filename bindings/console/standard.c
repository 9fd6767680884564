#include "standard.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_SIZE = 64 << 10, POLL_MS = 100 };

/* Beyond this, a writer that cannot wait blocks its whole thread, so that memory stays bounded. */
enum { MAX_BACKLOG = 64 << 20 };

typedef struct chunk {
  struct chunk *next;
  size_t length, capacity;
  char text[];
} chunk;

/* Where text ends up. stdout and stderr share one if they lead to the same pipe or terminal. */
typedef struct destination {
  bool may_stall;
  bool stalled; /* the thread is at work, and all text joins the backlog */
  chunk *first, *last;
  standard_state state;
  int descriptor;
  bool broken;       /* a pipe or terminal has failed, which is for good; a full disk may not be */
  int64_t open_line; /* the command whose last line has no end yet, or 0 */
} destination;

struct standard_stream {
  FILE *file;
  destination *to;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all of the state here */
static pthread_cond_t shrunk = PTHREAD_COND_INITIALIZER;
static weir_list users = {&users, &users};
static destination destinations[] = {{.descriptor = STDOUT_FILENO}, {.descriptor = STDERR_FILENO}};
static standard_stream out = {.to = &destinations[0]}, err = {.to = &destinations[1]};

static void examine(destination *self, struct stat *status) {
  if (fstat(self->descriptor, status) != 0) *status = (struct stat){0};
  self->may_stall =
      S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode) || isatty(self->descriptor);
  self->state.failures = 0;
  self->broken = false;
  self->open_line = 0;
}

void standard_join(standard_user *user, weir_loop *loop) {
  pthread_mutex_lock(&lock);
  if (weir_list_empty(&users)) {
    struct stat of[2];
    for (int i = 0; i < 2; i++) examine(&destinations[i], &of[i]);
    bool same = of[0].st_dev == of[1].st_dev && of[0].st_ino == of[1].st_ino;
    out.file = stdout;
    err = (standard_stream){stderr, &destinations[same && !S_ISREG(of[0].st_mode) ? 0 : 1]};
  }
  user->loop = loop;
  weir_list_append(&users, &user->link);
  pthread_mutex_unlock(&lock);
}

void standard_leave(standard_user *user) {
  pthread_mutex_lock(&lock);
  weir_list_remove(&user->link);
  pthread_mutex_unlock(&lock);
}

bool standard_is_first(const standard_user *user) {
  pthread_mutex_lock(&lock);
  bool is_first = users.next == &user->link;
  pthread_mutex_unlock(&lock);
  return is_first;
}

standard_stream *standard_of(const FILE *file) {
  if (file == stdout) return &out;
  return file == stderr ? &err : NULL;
}

static bool has_room(const destination *self, int timeout_ms) {
  struct pollfd asked = {.fd = self->descriptor, .events = POLLOUT};
  return poll(&asked, 1, timeout_ms) > 0;
}

/* A pipe that has room takes PIPE_BUF bytes at once. Whole lines then never mix with those of
 * other processes. */
static size_t piece_of(const char *text, size_t length, size_t room) {
  if (length <= room) return length;
  const char *line_end = memrchr(text, '\n', room);
  return line_end ? (size_t)(line_end + 1 - text) : room;
}

static void note_failure(destination *self) {
  self->state.error = errno ? errno : EIO;
  self->state.failures++;
  self->broken = self->may_stall;
}

static void shrink(destination *self, size_t length) {
  bool was_long = self->state.left > STANDARD_LONG_BACKLOG / 2;
  self->state.left -= length;
  if (self->state.left > 0 && was_long == (self->state.left > STANDARD_LONG_BACKLOG / 2)) return;
  pthread_cond_broadcast(&shrunk);
  weir_list_each (link, &users)
    uv_async_send(&weir_container_of(link, standard_user, link)->loop->wakeup);
}

/* The lock is let go meanwhile. False if there is no point in writing any more. */
static bool await_room(destination *self) {
  for (bool ready = false; !self->broken;) {
    if (ready) return true;
    pthread_mutex_unlock(&lock);
    ready = has_room(self, POLL_MS);
    pthread_mutex_lock(&lock);
  }
  return false;
}

static void write_chunk(destination *self, const chunk *taken) {
  size_t done = 0;
  while (done < taken->length && await_room(self)) {
    const char *rest = taken->text + done;
    pthread_mutex_unlock(&lock);
    ssize_t written = write(self->descriptor, rest, piece_of(rest, taken->length - done, PIPE_BUF));
    pthread_mutex_lock(&lock);
    if (written < 0 && errno != EINTR && errno != EAGAIN) note_failure(self);
    if (written < 0) continue;
    done += (size_t)written;
    shrink(self, (size_t)written);
  }
  if (done < taken->length) shrink(self, taken->length - done);
}

/* What stdio holds is older than the backlog, in which it counts as one byte. */
static void write_backlog(destination *self) {
  if (await_room(self) && self == out.to && fflush(out.file) != 0) note_failure(self);
  shrink(self, 1);
  for (chunk *taken; (taken = self->first); free(taken)) {
    self->first = taken->next;
    if (!self->first) self->last = NULL;
    write_chunk(self, taken);
  }
  self->stalled = false;
}

static void *run_thread(void *data) {
  pthread_mutex_lock(&lock);
  write_backlog(data);
  pthread_mutex_unlock(&lock);
  return NULL;
}

/* False if no thread can be had. The caller then writes as if the reader could not stall. */
static bool stall(destination *self) {
  sigset_t all;
  sigset_t former;
  pthread_t thread;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &former);
  self->stalled = pthread_create(&thread, NULL, run_thread, self) == 0;
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  if (!self->stalled) return false;
  pthread_detach(thread);
  self->state.total++;
  self->state.left++;
  return true;
}

static void add_to_backlog(destination *self, const char *text, size_t length) {
  if (!self->last || self->last->capacity - self->last->length < length) {
    size_t capacity = length > CHUNK_SIZE ? length : CHUNK_SIZE;
    chunk *added = malloc(sizeof *added + capacity);
    if (!added) {
      note_failure(self);
      return;
    }
    *added = (chunk){.capacity = capacity};
    *(self->last ? &self->last->next : &self->first) = added;
    self->last = added;
  }
  memcpy(self->last->text + self->last->length, text, length);
  self->last->length += length;
  self->state.total += length;
  self->state.left += length;
}

static bool only_fills_buffer(FILE *file, const char *text, size_t length) {
  return __fpending(file) + length < __fbufsize(file) &&
         !(__flbf(file) && memchr(text, '\n', length));
}

static void flush(const standard_stream *self) {
  destination *to = self->to;
  if (to->stalled || to->broken || __fpending(self->file) == 0) return;
  if (to->may_stall && !has_room(to, 0) && stall(to)) return;
  if (fflush(self->file) != 0) note_failure(to);
}

static void put(const standard_stream *self, const char *text, size_t length) {
  destination *to = self->to;
  while (to->state.left > MAX_BACKLOG) pthread_cond_wait(&shrunk, &lock);
  if (self == &err && to == out.to) flush(&out);
  while (length > 0 && !to->stalled && !to->broken) {
    bool may_block = to->may_stall && !only_fills_buffer(self->file, text, length);
    if (may_block && !has_room(to, 0) && stall(to)) break;
    size_t pending = may_block ? __fpending(self->file) : 0;
    size_t room = pending < PIPE_BUF ? PIPE_BUF - pending : 0;
    size_t piece = may_block ? piece_of(text, length, room) : length;
    if (fwrite(text, 1, piece, self->file) < piece || (may_block && fflush(self->file) != 0)) {
      note_failure(to);
    }
    text += piece;
    length -= piece;
  }
  if (length > 0 && !to->broken) add_to_backlog(to, text, length);
}

static void put_as(const standard_stream *self, const char *text, size_t length, int64_t writer) {
  if (length == 0) return;
  if (self->to->open_line && self->to->open_line != writer) put(self, "\n", 1);
  put(self, text, length);
  self->to->open_line = text[length - 1] == '\n' ? 0 : writer;
}

static uint64_t begin(const standard_stream *self) {
  pthread_mutex_lock(&lock);
  return self->to->state.failures;
}

static int end(const standard_stream *self, uint64_t failures_before) {
  destination *to = self->to;
  to->state.failures += to->broken;
  int error = to->state.failures > failures_before ? to->state.error : 0;
  pthread_mutex_unlock(&lock);
  return error;
}

int standard_write(standard_stream *self, const char *text, size_t length) {
  uint64_t failures = begin(self);
  put_as(self, text, length, 0);
  return end(self, failures);
}

int standard_pass_on(standard_stream *self, const char *text, size_t length, int64_t writer) {
  uint64_t failures = begin(self);
  put_as(self, text, length, writer);
  flush(self);
  return end(self, failures);
}

int standard_flush(standard_stream *self) {
  uint64_t failures = begin(self);
  flush(self);
  return end(self, failures);
}

standard_state standard_measure(standard_stream *self) {
  pthread_mutex_lock(&lock);
  standard_state measured = self->to->state;
  pthread_mutex_unlock(&lock);
  return measured;
}

void standard_await_empty(standard_stream *self, int milliseconds) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  int64_t nanoseconds = until.tv_nsec + milliseconds * WEIR_MILLISECOND;
  until = (struct timespec){until.tv_sec + nanoseconds / WEIR_SECOND, nanoseconds % WEIR_SECOND};
  pthread_mutex_lock(&lock);
  while (self->to->state.left > 0 && pthread_cond_timedwait(&shrunk, &lock, &until) == 0) continue;
  pthread_mutex_unlock(&lock);
}

void standard_abandon(standard_stream *self) {
  pthread_mutex_lock(&lock);
  errno = ECANCELED;
  note_failure(self->to);
  __fpurge(self->file); /* or exit would block on it */
  pthread_mutex_unlock(&lock);
}

static ssize_t write_message(void *unused, const char *text, size_t length) {
  (void)unused;
  pthread_mutex_lock(&lock);
  flush(&out);
  put_as(&err, text, length, 0);
  pthread_mutex_unlock(&lock);
  return (ssize_t)length;
}

static FILE *messages;

static void open_messages(void) {
  static char buffer[PIPE_BUF]; /* so that a message needs no memory */
  messages = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message});
  if (messages) setvbuf(messages, buffer, _IOLBF, sizeof buffer);
}

FILE *standard_messages(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_messages);
  return messages ? messages : stderr;
}
