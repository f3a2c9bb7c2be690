#include "os/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *kernel_read_text(const char *folder, const char *name, kernel_text *text) {
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text->bytes, sizeof text->bytes - 1);
    if (fd >= 0) close(fd);
    text->bytes[size > 0 ? size : 0] = '\0';
    return text->bytes;
}

int64_t kernel_number_in(const char *text, int64_t otherwise) {
    return text && *text >= '0' && *text <= '9' ? min_i64(strtoll(text, NULL, 10), KERNEL_UNLIMITED) : otherwise;
}

int64_t kernel_read_number(const char *folder, const char *name, int64_t otherwise) {
    kernel_text text;
    return kernel_number_in(kernel_read_text(folder, name, &text), otherwise);
}

const char *kernel_after_line_start(const char *text, const char *start) {
    for (const char *at = text; (at = strstr(at, start)); at++) {
        if (at == text || at[-1] == '\n') return at + strlen(start);
    }
    return NULL;
}

/* Its lines read like "4:cpu,cpuacct:/path". */
static const char *path_in_version_1(const char *list, const char *controller) {
    size_t length = strlen(controller);
    for (const char *at = list; (at = strstr(at, controller)); at++) {
        bool is_whole = at > list && strchr(":,", at[-1]) && (at[length] == ':' || at[length] == ',');
        const char *end = at + strcspn(at, ":\n");
        if (is_whole && *end == ':') return end + 1;
    }
    return NULL;
}

/* A container may be shown a path that only its host has. Its own cgroup is then the top one. */
void cgroup_each(const char *root, const char *controller,
                 void (*visit)(const char *folder, bool is_version_1, void *context), void *context) {
    kernel_text list;
    const char *old_path = path_in_version_1(kernel_read_text(root, "proc/self/cgroup", &list), controller);
    const char *path = old_path ? old_path : kernel_after_line_start(list.bytes, "0::");
    if (!path) return;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s", root, old_path ? "/" : "", old_path ? controller : "");
    size_t top = strlen(folder);
    snprintf(folder + top, sizeof folder - top, "%.*s", (int)strcspn(path, "\n"), path);
    for (char *end = folder + strlen(folder); end && end >= folder + top; end = strrchr(folder, '/')) {
        *end = '\0';
        if (end[-1] != '/') visit(folder, old_path != NULL, context);
    }
}
