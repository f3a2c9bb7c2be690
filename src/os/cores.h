/* How much of the machine's processors this process may use. */
#pragma once

#include "base/compiler.h"

/* Whole cores that the CPU quota of its cgroup (version 1 or 2) and of the ancestors allows, or SIZE_MAX if there is
 * none. `root` is put before /proc and /sys. */
size_t cores_in_quota(const char *root);
/* The lesser of that and the cores that it may run on. */
size_t cores_available(void);
