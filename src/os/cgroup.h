/* The kernel's small text files, and the cgroups that this process is in. */
#pragma once

#include "base/compiler.h"

/* Version 1 writes "no limit" as a number near 2^63. */
#define KERNEL_UNLIMITED (INT64_C(1) << 60)

typedef struct {
    char bytes[8192];
} kernel_text;

/* Empty if it cannot be read. */
char *kernel_read_text(const char *folder, const char *name, kernel_text *text);
/* The number that a text (or NULL) or a file begins with, and at most KERNEL_UNLIMITED. */
int64_t kernel_number_in(const char *text, int64_t otherwise);
int64_t kernel_read_number(const char *folder, const char *name, int64_t otherwise);
/* The rest of the text after the line that starts with `start`, or NULL. */
const char *kernel_after_line_start(const char *text, const char *start);

/* Visits the folder of the process's cgroup for a controller, and those of its ancestors. `root` is put before /proc
 * and /sys. */
void cgroup_each(const char *root, const char *controller,
                 void (*visit)(const char *folder, bool is_version_1, void *context), void *context);
