#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>
#include <uv.h>

#include "bindings/text/print.h"
#include "engine/clock.h"
#include "engine/platform.h"
#include "engine/units.h"
#include "host.h"
#include "program.h"

enum { GO_ON = -1, MIN_MEMORY = 256 << 10, DEFAULT_GRACE_SECONDS = 10 };

static const char USAGE[] =
    "usage: weir [options] script.lua [args]\n"
    "       weir each [options] -- COMMAND...\n"
    "       weir state FILE [forget LABEL]\n"
    "       weir jobs STORE stats|list|show|retry|cancel|purge|dashboard [...]\n"
    "\n"
    "Runs the script as the main task, and ends when every task has ended.\n"
    "\n"
    "  -e CODE                run CODE, with weir as a global, before the script if any\n"
    "  -                      read the script from standard input\n"
    "  -j N                   the limit of the default queue (3)\n"
    "  --memory SIZE          the most memory to use (half of what there is)\n"
    "  --grace DURATION       how long SIGTERM lets begun tasks go on (10s)\n"
    "  --resume FILE          keep the results of recorded tasks there, and reuse them\n"
    "  --sync normal|full     sync nothing to the disk (normal), or what is stored too (full)\n"
    "  --progress             show progress on a terminal at once, not after a second\n"
    "  --no-progress          never\n"
    "  --summary              at the end, print counts, times and what held each queue back\n"
    "  --log FILE             append a line of JSON for each task event and weir.log call\n"
    "  --trace FILE           write a trace that Perfetto opens\n"
    "  --listen [HOST:]PORT   serve the dashboard, /metrics and /healthz\n"
    "  --virtual-time[=TIME]  jump the clock whenever all tasks wait; start it at\n"
    "                         TIME, such as 2026-03-08T00:00:00Z\n"
    "  --seed N               make jitter and math.random repeat\n"
    "  --version, -h, --help\n";

enum {
  MEMORY = 256,
  GRACE,
  RESUME,
  SYNC,
  PROGRESS,
  NO_PROGRESS,
  SUMMARY,
  LOG,
  TRACE,
  LISTEN,
  VIRTUAL_TIME,
  SEED,
  VERSION
};

static const struct option LONG_OPTIONS[] = {
    {"memory", required_argument, NULL, MEMORY},
    {"grace", required_argument, NULL, GRACE},
    {"resume", required_argument, NULL, RESUME},
    {"sync", required_argument, NULL, SYNC},
    {"progress", no_argument, NULL, PROGRESS},
    {"no-progress", no_argument, NULL, NO_PROGRESS},
    {"summary", no_argument, NULL, SUMMARY},
    {"log", required_argument, NULL, LOG},
    {"trace", required_argument, NULL, TRACE},
    {"listen", required_argument, NULL, LISTEN},
    {"virtual-time", optional_argument, NULL, VIRTUAL_TIME},
    {"seed", required_argument, NULL, SEED},
    {"version", no_argument, NULL, VERSION},
    {"help", no_argument, NULL, 'h'},
    {NULL, 0, NULL, 0},
};

static int finish_printing(void) {
  if (fflush(stdout) == 0 && !ferror(stdout)) return EXIT_SUCCESS;
  perror("weir: cannot write to stdout");
  return EXIT_FAILURE;
}

static int bad_value(const char *option, const char *expected) {
  fprintf(stderr, "weir: bad %s: expected %s, got '", option, expected);
  print_masked(stderr, optarg);
  fputs("'\n", stderr);
  return BAD_COMMAND_LINE;
}

static int bad_option(const char *problem, const char *word) {
  fprintf(stderr, "weir: %s '", problem);
  print_masked(stderr, word);
  fputs("'; see weir --help\n", stderr);
  return BAD_COMMAND_LINE;
}

static bool parse_integer(const char *text, int64_t *value) {
  char *end = NULL;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return errno == 0 && end != text && *end == '\0';
}

/* A date, or a date and a time with "Z" or an offset. */
static bool parse_instant(const char *text, double *unix_time) {
  struct tm given = {0};
  const char *end = strptime(text, "%Y-%m-%d", &given);
  if (end && *end) end = strptime(end, "T%H:%M:%S%z", &given);
  if (!end || *end) return false;
  struct tm normal = given;
  *unix_time = (double)(timegm(&normal) - given.tm_gmtoff);
  return normal.tm_mday == given.tm_mday;
}

static int take_memory(runtime_settings *settings) {
  double bytes = 0;
  if (!weir_parse_size(optarg, strlen(optarg), &bytes) || bytes < MIN_MEMORY) {
    return bad_value("--memory", "a size from 256K on, such as 512M");
  }
  settings->memory = bytes < (double)(SIZE_MAX / 2) ? (size_t)bytes : SIZE_MAX / 2;
  return GO_ON;
}

static int take_grace(runtime_settings *settings) {
  double seconds = 0;
  if (!weir_parse_duration(optarg, strlen(optarg), &seconds)) {
    return bad_value("--grace", "a duration such as 30s");
  }
  settings->grace_ns = weir_time_from(seconds * WEIR_SECOND);
  return GO_ON;
}

static int take_virtual_time(runtime_settings *settings) {
  settings->virtual_time = true;
  settings->virtual_epoch = (double)time(NULL);
  if (!optarg || parse_instant(optarg, &settings->virtual_epoch)) return GO_ON;
  return bad_value("--virtual-time", "a time such as 2026-03-08T00:00:00Z");
}

static int take_path(const char **path, const char *option) {
  *path = optarg;
  return *optarg ? GO_ON : bad_value(option, "a path");
}

static int take_address(runtime_settings *settings) {
  const char *colon = strrchr(optarg, ':');
  const char *digits = colon ? colon + 1 : optarg;
  int64_t port = 0;
  settings->listen = optarg;
  bool is_port = strspn(digits, "0123456789") == strlen(digits) && parse_integer(digits, &port);
  return is_port && port <= UINT16_MAX ? GO_ON : bad_value("--listen", "[HOST:]PORT, such as 9090");
}

static int take_option(int option, const char *word, runtime_settings *settings, program *self) {
  switch (option) {
    case 'e':
      if (self->chunk_count == PROGRAM_MAX_CHUNKS) return bad_option("too many uses of", "-e");
      self->chunks[self->chunk_count++] = optarg;
      return GO_ON;
    case 'j':
      if (parse_integer(optarg, &settings->default_limit) && settings->default_limit > 0)
        return GO_ON;
      return bad_value("-j", "a whole number from 1 on");
    case SEED:
      settings->seeded = true;
      return parse_integer(optarg, &settings->seed) ? GO_ON : bad_value("--seed", "an integer");
    case MEMORY: return take_memory(settings);
    case GRACE: return take_grace(settings);
    case RESUME: return take_path(&settings->resume, "--resume");
    case LOG: return take_path(&settings->log, "--log");
    case TRACE: return take_path(&settings->trace, "--trace");
    case LISTEN: return take_address(settings);
    case SUMMARY: settings->summary = true; return GO_ON;
    case PROGRESS: settings->progress = PROGRESS_AT_ONCE; return GO_ON;
    case NO_PROGRESS: settings->progress = PROGRESS_NEVER; return GO_ON;
    case SYNC:
      settings->sync = strcasecmp(optarg, "full") == 0 ? SYNC_FULL : SYNC_NORMAL;
      if (settings->sync == SYNC_FULL || strcasecmp(optarg, "normal") == 0) return GO_ON;
      return bad_value("--sync", "normal or full");
    case VIRTUAL_TIME: return take_virtual_time(settings);
    case VERSION:
      printf("weir %s (%s, libuv %s)\n", WEIR_VERSION, LUA_RELEASE, uv_version_string());
      return finish_printing();
    case 'h': fputs(USAGE, stdout); return finish_printing();
    case ':': return bad_option("a value is missing after", word);
    default: return bad_option("unknown option", word);
  }
}

/* getopt takes "--mem" for "--memory", which a later option could then break. */
static bool is_abbreviated(const char *word, int position) {
  return position >= 0 && strcspn(word + 2, "=") != strlen(LONG_OPTIONS[position].name);
}

static int take_options(runtime_settings *settings, program *self) {
  optind = 0;
  for (int next = 1;; next = optind) {
    int position = -1;
    int option = getopt_long(self->argc, self->argv, "+:e:j:h", LONG_OPTIONS, &position);
    if (option == -1) break;
    const char *word = self->argv[next];
    int status = take_option(is_abbreviated(word, position) ? '?' : option, word, settings, self);
    if (status != GO_ON) return status;
  }
  self->script = optind;
  return GO_ON;
}

static bool is_each(const program *self) {
  return self->script < self->argc && strcmp(self->argv[self->script], "each") == 0;
}

/* How many words the option at `word` takes up if it is one of weir's own; otherwise 0. */
static int count_own_words(const char *word) {
  if (strncmp(word, "-j", 2) == 0) return word[2] ? 1 : 2;
  if (strncmp(word, "--", 2) != 0) return 0;
  size_t length = strcspn(word + 2, "=");
  for (const struct option *each = LONG_OPTIONS; each->name; each++) {
    if (strlen(each->name) != length || strncmp(word + 2, each->name, length) != 0) continue;
    if (each->val == 'h') return 0;
    return each->has_arg == required_argument && !word[2 + length] ? 2 : 1;
  }
  return 0;
}

/* weir's own options may also follow `each`. This moves them before it, and leaves the others to
 * scripts/weir/commands/each.lua. */
static int move_own_options(program *self) {
  char **argv = self->argv;
  for (int at = self->script + 1; at < self->argc; at++) {
    const char *word = argv[at];
    if (word[0] != '-' || strcmp(word, "--") == 0) break;
    int count = count_own_words(word);
    if (at + count > self->argc) return bad_option("a value is missing after", word);
    for (int i = 0; i < count; i++, self->script++) {
      char *moved = argv[at + i];
      for (int to = at + i; to > self->script; to--) argv[to] = argv[to - 1];
      argv[self->script] = moved;
    }
    at += count == 2 || strcmp(word, "--rate") == 0 || strcmp(word, "--retry") == 0 ||
          strcmp(word, "--timeout") == 0;
  }
  return GO_ON;
}

/* getopt's state is global. */
static int parse(runtime_settings *settings, program *self) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  *settings = (runtime_settings){.grace_ns = DEFAULT_GRACE_SECONDS * WEIR_SECOND};
  pthread_mutex_lock(&lock);
  int hosts_position = optind;
  int status = take_options(settings, self);
  optind = hosts_position;
  pthread_mutex_unlock(&lock);
  return status;
}

bool cli_read_settings(int argc, char **argv, runtime_settings *settings) {
  program self = {.argc = argc, .argv = argv};
  if (parse(settings, &self) != GO_ON) return false;
  if (self.script == argc && self.chunk_count == 0) return true;
  fputs("weir: the options of weir_run cannot name a script or code\n", stderr);
  return false;
}

/* Opens /dev/null for any of stdin, stdout and stderr that is closed. Otherwise the next file
 * opened would be taken for it. */
static void fill_standard_descriptors(void) {
  for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) return;
  }
}

static int parse_again_for_each(runtime_settings *settings, program *self) {
  int status = move_own_options(self);
  self->chunk_count = 0;
  if (status == GO_ON) status = parse(settings, self);
  if (settings->default_limit == 0) settings->default_limit = weir_platform_cores();
  return status;
}

int cli_run(int argc, char **argv) {
  runtime_settings settings;
  program self = {.argc = argc, .argv = argv};
  fill_standard_descriptors();
  int status = parse(&settings, &self);
  if (status == GO_ON && is_each(&self)) status = parse_again_for_each(&settings, &self);
  if (status != GO_ON) return status;
  if (self.script == argc && self.chunk_count == 0) {
    fprintf(stderr, "weir: no script given\n%s", USAGE);
    return BAD_COMMAND_LINE;
  }
  settings.has_signals = true;
#ifndef WEIR_SANITIZED /* or leaks would go unnoticed */
  settings.then_exit = true;
#endif
  return host_run(&settings, program_load, &self);
}
