#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>
#include <uv.h>

#include "platform.h"

/* Reads a small file as a string. */
static bool read_text(const char *path, char *text, size_t size) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  ssize_t length = read(file, text, size - 1);
  close(file);
  if (length > 0) text[length] = '\0';
  return length > 0;
}

/* A file's number, or the ratio of its two; infinite if it is missing, "max" or negative. */
static double read_limit(const char *directory, const char *name) {
  char path[2 * PATH_MAX];
  char text[64];
  snprintf(path, sizeof path, "%s/%s", directory, name);
  if (!read_text(path, text, sizeof text)) return INFINITY;
  char *rest = NULL;
  double limit = (double)strtoll(text, &rest, 10);
  double divisor = (double)strtoll(rest, NULL, 10);
  if (limit <= 0) return INFINITY;
  return divisor > 0 ? limit / divisor : limit;
}

static double memory_v1(const char *group) { return read_limit(group, "memory.limit_in_bytes"); }

static double memory_v2(const char *group) { return read_limit(group, "memory.max"); }

static double cores_v1(const char *group) {
  double quota = read_limit(group, "cpu.cfs_quota_us");
  return isinf(quota) ? quota : quota / read_limit(group, "cpu.cfs_period_us");
}

static double cores_v2(const char *group) { return read_limit(group, "cpu.max"); }

typedef double limit_reader(const char *group);

/* Every ancestor's limit applies. In a container only the top ones are mounted. */
static double least_up_the_tree(const char *mount, const char *group, limit_reader *reader) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "/sys/fs/cgroup%s%.*s", mount, (int)strcspn(group, "\n"), group);
  const char *top = path + strlen("/sys/fs/cgroup") + strlen(mount);
  double least = INFINITY;
  for (;;) {
    double limit = reader(path);
    if (limit < least) least = limit;
    char *slash = strrchr(top, '/');
    if (!slash) return least;
    *slash = '\0';
  }
}

/* The path in the line of /proc/self/cgroup that lists `controller`, or NULL. */
static const char *find_v1_group(const char *groups, const char *controller) {
  size_t length = strlen(controller);
  for (const char *at = groups; (at = strstr(at + 1, controller));) {
    if (!strchr(":,", at[-1]) || !at[length] || !strchr(":,", at[length])) continue;
    const char *colon = strchr(at, ':');
    return colon ? colon + 1 : NULL;
  }
  return NULL;
}

static double cgroup_limit(const char *v1_mount, limit_reader *v1, limit_reader *v2) {
  char groups[PATH_MAX] = "\n";
  if (!read_text("/proc/self/cgroup", groups + 1, sizeof groups - 1)) return INFINITY;
  const char *group = find_v1_group(groups, v1_mount + 1);
  if (group) return least_up_the_tree(v1_mount, group, v1);
  group = strstr(groups, "\n0::");
  return group ? least_up_the_tree("", group + strlen("\n0::"), v2) : INFINITY;
}

uint64_t weir_platform_memory(void) {
  struct sysinfo machine = {0};
  sysinfo(&machine);
  uint64_t total = (uint64_t)machine.totalram * machine.mem_unit;
  double limit = cgroup_limit("/memory", memory_v1, memory_v2);
  return limit < (double)total ? (uint64_t)limit : total;
}

unsigned weir_platform_cores(void) {
  unsigned cores = uv_available_parallelism();
  double quota = cgroup_limit("/cpu", cores_v1, cores_v2);
  while (cores > 1 && cores - 1 >= quota) cores--;
  return cores;
}

static size_t distance_up(const void *address, size_t alignment) {
  return -(uintptr_t)address % alignment;
}

void *weir_platform_map_region(bool huge) {
  size_t size = WEIR_REGION_SIZE;
  char *mapped = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return NULL;
  /* The upper one of two that fit, so that regions adjoin and count as one mapping. */
  size_t before = distance_up(mapped + 1, size) + 1;
  munmap(mapped, before);
  if (before < size) munmap(mapped + before + size, size - before);
  madvise(mapped + before, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  return mapped + before;
}

void weir_platform_unmap_region(void *region) { munmap(region, WEIR_REGION_SIZE); }

void weir_platform_discard(void *start, size_t size) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t skipped = distance_up(start, page);
  if (size >= skipped + page)
    madvise((char *)start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

void weir_platform_trim_heap(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/* Ignored by default, so a debugger passes it on and a stray one is harmless. */
enum { TICK_SIGNAL = SIGURG };

static void on_tick_signal(int number, siginfo_t *info, void *context) {
  (void)number;
  (void)context;
  if (info->si_code != SI_TIMER) return;
  int saved_errno = errno;
  weir_ticker *ticker = info->si_value.sival_ptr;
  ticker->on_tick(ticker, 1 + info->si_overrun);
  errno = saved_errno;
}

bool weir_ticker_open(weir_ticker *ticker, void (*on_tick)(weir_ticker *ticker, int ticks)) {
  ticker->on_tick = on_tick;
  struct sigaction action = {.sa_sigaction = on_tick_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD_ID,
      .sigev_signo = TICK_SIGNAL,
      .sigev_value.sival_ptr = ticker,
  };
  event._sigev_un._tid = gettid();
  return sigaction(TICK_SIGNAL, &action, NULL) == 0 &&
         timer_create(CLOCK_MONOTONIC, &event, &ticker->timer) == 0;
}

void weir_ticker_set(weir_ticker *ticker, long period_ns) {
  struct itimerspec times = {.it_interval.tv_nsec = period_ns, .it_value.tv_nsec = period_ns};
  timer_settime(ticker->timer, 0, &times, NULL);
}

void weir_ticker_close(weir_ticker *ticker) { timer_delete(ticker->timer); }
