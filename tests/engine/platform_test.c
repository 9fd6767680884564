/* The limits of cgroups, read from files that are made up here. */
#include "engine/platform.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "test.h"

/* Paths and their contents, by turns. */
static const char *const *files;

#define GIVEN(...) \
  files = (const char *const[]) { __VA_ARGS__, NULL }

// NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker fixes these names
int __real_open(const char *path, int flags, ...);

int __wrap_open(const char *path, int flags, unsigned mode) {
  if (!strstr(path, "/cgroup")) return __real_open(path, flags, mode);
  for (const char *const *file = files; *file; file += 2) {
    int ends[2];
    if (strcmp(path, file[0]) != 0 || pipe(ends) != 0) continue;
    assert_int_equal(write(ends[1], file[1], strlen(file[1])), strlen(file[1]));
    close(ends[1]);
    return ends[0];
  }
  errno = ENOENT;
  return -1;
}

unsigned __wrap_uv_available_parallelism(void) { return 16; }
// NOLINTEND(*reserved-identifier,cert-dcl*)

static uint64_t machine_memory(void) {
  return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

// clang-format off
TEST(the_least_limit_of_a_group_and_its_ancestors_counts) {
  GIVEN("/proc/self/cgroup", "0::/system.slice/weir.service\n",
        "/sys/fs/cgroup/system.slice/weir.service/memory.max", "9000000\n",
        "/sys/fs/cgroup/system.slice/memory.max", "5000000\n",
        "/sys/fs/cgroup/memory.max", "max\n",
        "/sys/fs/cgroup/system.slice/weir.service/cpu.max", "250000 100000\n",
        "/sys/fs/cgroup/system.slice/cpu.max", "max 100000\n");
  assert_int_equal(weir_platform_memory(), 5000000);
  assert_int_equal(weir_platform_cores(), 3);
}

TEST(a_container_sees_only_the_top) {
  GIVEN("/proc/self/cgroup", "0::/\n",
        "/sys/fs/cgroup/memory.max", "7000000\n",
        "/sys/fs/cgroup/cpu.max", "10000 100000\n");
  assert_int_equal(weir_platform_memory(), 7000000);
  assert_int_equal(weir_platform_cores(), 1);
}

TEST(version_1_is_found_by_the_whole_name_of_its_controller) {
  GIVEN("/proc/self/cgroup", "5:cpuset:/other\n4:memory:/box\n3:cpuacct,cpu:/box\n0::/\n",
        "/sys/fs/cgroup/memory/box/memory.limit_in_bytes", "6000000\n",
        "/sys/fs/cgroup/cpu/box/cpu.cfs_quota_us", "200000\n",
        "/sys/fs/cgroup/cpu/box/cpu.cfs_period_us", "50000\n",
        "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  assert_int_equal(weir_platform_memory(), 6000000);
  assert_int_equal(weir_platform_cores(), 4);
}

TEST(the_machine_is_the_limit_where_no_group_has_a_lower_one) {
  GIVEN("/proc/self/cgroup", "0::/\n",
        "/sys/fs/cgroup/memory.max", "9223372036854771712\n",
        "/sys/fs/cgroup/cpu.max", "6400000 100000\n");
  assert_int_equal(weir_platform_memory(), machine_memory());
  assert_int_equal(weir_platform_cores(), 16);
  GIVEN("/sys/fs/cgroup/cpu.max", "100000 100000\n");
  assert_int_equal(weir_platform_cores(), 16);
}
// clang-format on

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_least_limit_of_a_group_and_its_ancestors_counts),
      cmocka_unit_test(a_container_sees_only_the_top),
      cmocka_unit_test(version_1_is_found_by_the_whole_name_of_its_controller),
      cmocka_unit_test(the_machine_is_the_limit_where_no_group_has_a_lower_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
