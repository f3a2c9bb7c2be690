#include "os/cores.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "os/cgroup.h"

static void consider_quota(const char *folder, bool is_version_1, void *context) {
    size_t *least = context;
    kernel_text text;
    int64_t quota = kernel_number_in(kernel_read_text(folder, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", &text), 0);
    const char *space = strchr(text.bytes, ' ');
    int64_t period = space ? kernel_number_in(space + 1, 0) : kernel_read_number(folder, "cpu.cfs_period_us", 0);
    if (quota && period) *least = min_size(*least, (size_t)(quota / period));
}

size_t cores_in_quota(const char *root) {
    size_t least = SIZE_MAX;
    cgroup_each(root, "cpu", consider_quota, &least);
    return least;
}

size_t cores_available(void) {
    cpu_set_t allowed;
    /* It fails on a machine with more cores than the set has bits. */
    long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return min_size((size_t)count, cores_in_quota(""));
}
