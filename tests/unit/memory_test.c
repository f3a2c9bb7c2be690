/* Counting other threads' memory, and reading the kernel's limits from a made-up /proc and /sys. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "os/cores.h"
#include "os/memory_limit.h"

enum { BLOCK = 1 << 20, THREAD_OVERHEAD = 64 << 10 };

/* The second block is counted only by the thread's end. */
static void *allocate_two(void *blocks) {
    ((void **)blocks)[0] = mem_alloc(BLOCK);
    mem_publish();
    ((void **)blocks)[1] = mem_alloc(BLOCK);
    return NULL;
}

static void *free_one(void *block) {
    mem_free(block);
    mem_publish();
    return NULL;
}

static void in_a_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(0, pthread_create(&thread, NULL, work, argument));
    assert_int_equal(0, pthread_join(thread, NULL));
}

static void every_thread_counts(void **state) {
    (void)state;
    void *blocks[2];
    size_t before = mem_used();
    in_a_thread(allocate_two, (void *)blocks);
    assert_in_range(mem_used() - before, 2 * BLOCK, 2 * BLOCK + THREAD_OVERHEAD);
    mem_free(blocks[0]);
    mem_publish();
    assert_in_range(mem_used() - before, BLOCK, BLOCK + THREAD_OVERHEAD);
    in_a_thread(free_one, blocks[1]);
    assert_in_range(mem_used() - before, 0, THREAD_OVERHEAD);
}

static void the_ceiling_refuses_only_what_may_fail(void **state) {
    (void)state;
    mem_set_ceiling(mem_used() + BLOCK);
    assert_null(mem_try_realloc(NULL, (size_t)2 * BLOCK));
    void *needed = mem_realloc(NULL, (size_t)2 * BLOCK), *small = mem_try_realloc(NULL, 100);
    assert_non_null(small);
    mem_set_ceiling(SIZE_MAX);
    mem_free(needed);
    mem_free(small);
}

static char root[64];

static int make_root(void **state) {
    (void)state;
    return mkdtemp(strcpy(root, "/tmp/freshet-limits-XXXXXX")) ? 0 : -1; // NOLINT(clang-analyzer-security.*)
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void assert_limit(uint64_t bytes, int64_t free) {
    memory_limit limit = memory_limit_tightest(root, 0);
    assert_non_null(limit.name);
    assert_int_equal(bytes, limit.bytes);
    assert_int_equal(free, limit.free);
}

static void the_tightest_cgroup_of_version_2_counts(void **state) {
    (void)state;
    put("proc/self/cgroup", "0::/slice/unit\n");
    put("sys/fs/cgroup/slice/unit/memory.max", "max\n");
    assert_true(memory_limit_tightest(root, 0).free == 0 || memory_limit_tightest(root, 0).free > BLOCK);
    put("sys/fs/cgroup/slice/unit/memory.max", "1000\n");
    put("sys/fs/cgroup/slice/unit/memory.current", "900\n");
    put("sys/fs/cgroup/slice/unit/memory.swap.max", "0\n");
    put("sys/fs/cgroup/slice/unit/memory.stat", "anon 500\ninactive_file 300\nactive_file 20\nslab_reclaimable 1\n");
    assert_limit(1000, 421);
    put("sys/fs/cgroup/slice/memory.max", "5000\n");
    put("sys/fs/cgroup/slice/memory.current", "4990\n");
    put("sys/fs/cgroup/slice/memory.swap.max", "0\n");
    assert_limit(5000, 10);
}

static void a_container_finds_its_cgroup_of_version_1_at_the_top(void **state) {
    (void)state;
    put("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    put("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "1000\n");
    put("sys/fs/cgroup/memory/memory.memsw.usage_in_bytes", "900\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 50\ntotal_active_file 5\n");
    assert_limit(1000, 155);
}

static void the_least_cpu_quota_counts_in_whole_cores(void **state) {
    (void)state;
    put("proc/self/cgroup", "0::/slice/unit\n");
    put("sys/fs/cgroup/slice/unit/cpu.max", "max 100000\n");
    assert_int_equal(SIZE_MAX, cores_in_quota(root));
    put("sys/fs/cgroup/slice/cpu.max", "390000 100000\n");
    assert_int_equal(3, cores_in_quota(root));
    put("proc/self/cgroup", "6:cpuset:/cpu\n5:cpu,cpuacct:/docker/abc\n0::/\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(SIZE_MAX, cores_in_quota(root));
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000\n");
    assert_int_equal(5, cores_in_quota(root));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_thread_counts), cmocka_unit_test(the_ceiling_refuses_only_what_may_fail),
        cmocka_unit_test_setup_teardown(the_least_cpu_quota_counts_in_whole_cores, make_root, remove_root),
        cmocka_unit_test_setup_teardown(the_tightest_cgroup_of_version_2_counts, make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_container_finds_its_cgroup_of_version_1_at_the_top, make_root, remove_root)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
