/* Writing ziplists: the form in which 5.0 saves lists and small collections, and which compresses as a whole. */
#pragma once

#include "base/buf.h"

/* All zero is empty. Free `bytes` afterwards. */
typedef struct {
    buf bytes;
    size_t count, last_size;
} ziplist;

void ziplist_add(ziplist *z, slice element);
/* Returns the whole, which is valid until the next ziplist_add starts a new one. It must have an element, and be under
 * 4 GB. */
slice ziplist_seal(ziplist *z);
