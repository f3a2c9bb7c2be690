/* The first line of a script or a library, where that begins with "#!", and the flags that a script declares. */
#pragma once

#include "base/buf.h"

/* In the order that FUNCTION LIST gives them. */
enum {
    SCRIPT_NO_WRITES = 1 << 0,
    SCRIPT_ALLOW_OOM = 1 << 1,
    SCRIPT_ALLOW_STALE = 1 << 2,
    SCRIPT_NO_CLUSTER = 1 << 3,
    SCRIPT_ALLOW_CROSS_SLOT = 1 << 4,
    SCRIPT_FLAG_COUNT = 5
};
extern const char *const script_flag_names[SCRIPT_FLAG_COUNT];
/* 0 if there is no such flag. */
unsigned script_flag_find(slice name, bool any_case);

static inline bool header_is_present(slice source) { return slice_starts_with(source, SLICE("#!")); }
/* What follows a header that has been read. It begins with the newline, so that lines keep their numbers. */
slice header_skip(slice source);

/* Each returns false with the whole error reply in `problem`. */
bool header_read_script(slice source, unsigned *flags, buf *problem);
bool header_read_library(slice source, buf *name, buf *problem);

/* Of a library or a function. */
bool script_name_is_valid(slice name);
#define ERR_SCRIPT_NAME                                                                                                \
    "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
