#include "os/memory_limit.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Version 1 writes "no limit" as a number near 2^63. */
#define UNLIMITED (INT64_C(1) << 60)

typedef struct {
    char bytes[8192];
} kernel_text;

/* Empty if it cannot be read. */
static char *read_text(const char *folder, const char *name, kernel_text *text) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text->bytes, sizeof text->bytes - 1);
    if (fd >= 0) close(fd);
    text->bytes[size > 0 ? size : 0] = '\0';
    return text->bytes;
}

static int64_t number_in(const char *text, int64_t otherwise) {
    return text && *text >= '0' && *text <= '9' ? min_i64(strtoll(text, NULL, 10), UNLIMITED) : otherwise;
}

static int64_t read_number(const char *folder, const char *name, int64_t otherwise) {
    kernel_text text;
    return number_in(read_text(folder, name, &text), otherwise);
}

/* The rest of the text after the line that starts with `start`, or NULL. */
static const char *after_line_start(const char *text, const char *start) {
    for (const char *at = text; (at = strstr(at, start)); at++) {
        if (at == text || at[-1] == '\n') return at + strlen(start);
    }
    return NULL;
}

static void consider(memory_limit *tightest, const char *name, int64_t bytes, int64_t free) {
    if (!tightest->name || free < tightest->free) *tightest = (memory_limit){name, (uint64_t)bytes, free};
}

typedef struct {
    const char *mount, *limit, *usage, *swap_limit, *swap_usage;
    bool swap_includes_memory;
    const char *reclaimable[3]; /* lines of memory.stat */
} cgroup_version;

static const cgroup_version version_1 = {
    .mount = "/sys/fs/cgroup/memory",
    .limit = "memory.limit_in_bytes",
    .usage = "memory.usage_in_bytes",
    .swap_limit = "memory.memsw.limit_in_bytes",
    .swap_usage = "memory.memsw.usage_in_bytes",
    .swap_includes_memory = true,
    .reclaimable = {"total_active_file ", "total_inactive_file "},
};

static const cgroup_version version_2 = {
    .mount = "/sys/fs/cgroup",
    .limit = "memory.max",
    .usage = "memory.current",
    .swap_limit = "memory.swap.max",
    .swap_usage = "memory.swap.current",
    .reclaimable = {"active_file ", "inactive_file ", "slab_reclaimable "},
};

static void consider_cgroup(memory_limit *tightest, const cgroup_version *v, const char *folder) {
    int64_t limit = read_number(folder, v->limit, UNLIMITED);
    if (limit == UNLIMITED) return;
    int64_t free = limit - read_number(folder, v->usage, 0);

    struct sysinfo host;
    if (sysinfo(&host) == 0 && host.freeswap > 0) {
        int64_t swap = read_number(folder, v->swap_limit, UNLIMITED) - read_number(folder, v->swap_usage, 0);
        if (v->swap_includes_memory) swap -= free;
        free += min_i64(max_i64(swap, 0), (int64_t)(host.freeswap * host.mem_unit));
    }

    kernel_text stat;
    read_text(folder, "memory.stat", &stat);
    for (size_t i = 0; i < countof(v->reclaimable) && v->reclaimable[i]; i++)
        free += number_in(after_line_start(stat.bytes, v->reclaimable[i]), 0);
    consider(tightest, "cgroup's memory limit", limit, free);
}

/* A container may be shown a path that only its host has. Its own cgroup is then the top one. */
static void consider_cgroups(memory_limit *tightest, const char *root) {
    kernel_text list;
    const char *in_version_1 = strstr(read_text(root, "proc/self/cgroup", &list), ":memory:");
    const char *path = in_version_1 ? in_version_1 + strlen(":memory:") : after_line_start(list.bytes, "0::");
    if (!path) return;
    const cgroup_version *v = in_version_1 ? &version_1 : &version_2;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%.*s", root, v->mount, (int)strcspn(path, "\n"), path);
    const char *top_end = folder + strlen(root) + strlen(v->mount);
    for (char *end = folder + strlen(folder); end && end >= top_end; end = strrchr(folder, '/')) {
        *end = '\0';
        if (end[-1] != '/') consider_cgroup(tightest, v, folder);
    }
}

memory_limit memory_limit_tightest(const char *root, size_t reusable) {
    static const struct {
        int resource, field; /* of /proc/self/statm */
        const char *name;
    } limits[] = {{RLIMIT_AS, 0, "limit on address space"}, {RLIMIT_DATA, 5, "limit on the data segment"}};

    memory_limit tightest = {0};
    for (size_t i = 0; i < countof(limits); i++) {
        struct rlimit limit;
        if (getrlimit(limits[i].resource, &limit) != 0 || limit.rlim_cur >= (rlim_t)UNLIMITED) continue;
        kernel_text text;
        char *at = read_text(root, "proc/self/statm", &text);
        int64_t pages = 0;
        for (int field = 0; field <= limits[i].field; field++) pages = strtoll(at, &at, 10);
        int64_t bytes = (int64_t)limit.rlim_cur;
        consider(&tightest, limits[i].name, bytes, bytes - pages * getpagesize() + (int64_t)reusable);
    }
    consider_cgroups(&tightest, root);
    return tightest;
}
