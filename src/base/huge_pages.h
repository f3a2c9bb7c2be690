/* Huge pages for a growing heap: one fault and one page-table entry for 2 MB make filling it and forking it cheaper.
 *
 * Only address space that the allocator uses for the first time gets them, and the kernel is told to make no others. So
 * pages that are given back stay so, and a heap that churns without growing pays nothing. A small heap gets them only
 * while it grows fast, and the unused end of the last one goes back when it stops. */
#pragma once

#include "base/compiler.h"

enum { HUGE_PAGE_SIZE = 2 << 20 };

/* For a kernel that gives them on advice, and overcommits. Does nothing without jemalloc. */
void huge_pages_start(void);
/* Gives back that unused end once the growth has paused. Returns in how many ms to call again, or 0 if only more
 * allocation can make that necessary. Cheap enough for every turn of the loop. */
int huge_pages_review(bool allow_more);
