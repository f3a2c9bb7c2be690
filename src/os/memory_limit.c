#include "os/memory_limit.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "os/cgroup.h"

static void consider(memory_limit *tightest, const char *name, int64_t bytes, int64_t free) {
    if (!tightest->name || free < tightest->free) *tightest = (memory_limit){name, (uint64_t)bytes, free};
}

typedef struct {
    const char *limit, *usage, *swap_limit, *swap_usage;
    bool swap_includes_memory;
    const char *reclaimable[3]; /* lines of memory.stat */
} cgroup_version;

static const cgroup_version version_1 = {
    .limit = "memory.limit_in_bytes",
    .usage = "memory.usage_in_bytes",
    .swap_limit = "memory.memsw.limit_in_bytes",
    .swap_usage = "memory.memsw.usage_in_bytes",
    .swap_includes_memory = true,
    .reclaimable = {"total_active_file ", "total_inactive_file "},
};

static const cgroup_version version_2 = {
    .limit = "memory.max",
    .usage = "memory.current",
    .swap_limit = "memory.swap.max",
    .swap_usage = "memory.swap.current",
    .reclaimable = {"active_file ", "inactive_file ", "slab_reclaimable "},
};

static void consider_cgroup(const char *folder, bool is_version_1, void *tightest) {
    const cgroup_version *v = is_version_1 ? &version_1 : &version_2;
    int64_t limit = kernel_read_number(folder, v->limit, KERNEL_UNLIMITED);
    if (limit == KERNEL_UNLIMITED) return;
    int64_t free = limit - kernel_read_number(folder, v->usage, 0);

    struct sysinfo host;
    if (sysinfo(&host) == 0 && host.freeswap > 0) {
        int64_t swap =
            kernel_read_number(folder, v->swap_limit, KERNEL_UNLIMITED) - kernel_read_number(folder, v->swap_usage, 0);
        if (v->swap_includes_memory) swap -= free;
        free += min_i64(max_i64(swap, 0), (int64_t)(host.freeswap * host.mem_unit));
    }

    kernel_text stat;
    kernel_read_text(folder, "memory.stat", &stat);
    for (size_t i = 0; i < countof(v->reclaimable) && v->reclaimable[i]; i++)
        free += kernel_number_in(kernel_after_line_start(stat.bytes, v->reclaimable[i]), 0);
    consider(tightest, "cgroup's memory limit", limit, free);
}

memory_limit memory_limit_tightest(const char *root, size_t reusable) {
    static const struct {
        int resource, field; /* of /proc/self/statm */
        const char *name;
    } limits[] = {{RLIMIT_AS, 0, "limit on address space"}, {RLIMIT_DATA, 5, "limit on the data segment"}};

    memory_limit tightest = {0};
    for (size_t i = 0; i < countof(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) != 0 || limit.rlim_cur >= (rlim_t)KERNEL_UNLIMITED) continue;
        kernel_text text;
        char *at = kernel_read_text(root, "proc/self/statm", &text);
        int64_t pages = 0;
        for (int field = 0; field <= limits[i].field; field++) pages = strtoll(at, &at, 10);
        int64_t bytes = (int64_t)limit.rlim_cur;
        consider(&tightest, limits[i].name, bytes, bytes - pages * getpagesize() + (int64_t)reusable);
    }
    cgroup_each(root, "memory", consider_cgroup, &tightest);
    return tightest;
}

size_t memory_installed(void) { return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE); }
