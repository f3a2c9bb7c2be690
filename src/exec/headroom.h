/* Keeps the server below the memory limits of its process and its cgroup, past which it would die. What the kernel
 * reports is turned into a bound on mem_used, which is measured again as that nears it. */
#pragma once

#include "base/mem.h"
#include "exec/feature.h"

#define ERR_NO_HEADROOM "OOM command not allowed when used memory is near the limit of the process or its cgroup."

/* A request's bytes may be copied into a value, an effect and a log's buffer. */
enum { HEADROOM_COPIES = 3 };

extern const feature headroom_feature;
extern size_t headroom_clear_below;

/* A quick test: if true, a write of `request_bytes` surely fits. */
static inline bool headroom_is_ample(size_t request_bytes) {
    return headroom_clear_below == SIZE_MAX || mem_used() + HEADROOM_COPIES * request_bytes < headroom_clear_below;
}

/* How much mem_used is past the bound. */
size_t headroom_excess(void);
/* Whether that write must be refused. With `grace` it may take a part of the reserve beyond the bound. */
bool headroom_refuses(size_t request_bytes, bool grace);
/* The same for what has to go on after writes are refused, such as draining a queue. It may take half the reserve. */
bool headroom_is_spent(size_t request_bytes);
