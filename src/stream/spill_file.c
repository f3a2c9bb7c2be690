/* The file is cut into segments. Room is taken from one after the other, and freed room becomes a hole. A segment is
 * used again once all of it is free, which bounds the file's length. */
#include "stream/spill_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/mem.h"
#include "os/child.h"

enum { PAGE = 4096, SEGMENT = 8 << 20 };

typedef struct {
    uint64_t place, size;
} extent;

int spill_fd = -1;
job_lane spill_write_lane;

static uint32_t *tenants; /* how many extents touch each segment */
static size_t segment_count, extent_count;
static extent open_room; /* what is left of the segments that were taken last */
static buf freed;        /* extents */

static uint64_t in_whole_pages(size_t size) { return ((uint64_t)size + PAGE - 1) / PAGE * PAGE; }

static int open_file(void) {
    char name[] = "temp-spill-XXXXXX";
    spill_fd = mkostemp(name, O_CLOEXEC);
    if (spill_fd < 0) return errno;
    unlink(name);
    posix_fadvise(spill_fd, 0, 0, POSIX_FADV_RANDOM);
    child_keep_in_all(spill_fd);
    return 0;
}

static extent find_free_segments(size_t wanted) {
    size_t first = 0;
    for (size_t i = 0; i < segment_count && i < first + wanted; i++) {
        if (tenants[i]) first = i + 1;
    }
    if (first + wanted > segment_count) {
        tenants = mem_realloc_array(tenants, first + wanted, sizeof *tenants);
        while (segment_count < first + wanted) tenants[segment_count++] = 0;
    }
    return (extent){(uint64_t)first * SEGMENT, (uint64_t)wanted * SEGMENT};
}

static void count_tenant(extent e, int change) {
    for (uint64_t i = e.place / SEGMENT; i <= (e.place + e.size - 1) / SEGMENT; i++) tenants[i] += (uint32_t)change;
    extent_count += (size_t)change;
}

int spill_take_room(size_t size, uint64_t *place) {
    int error = spill_fd < 0 ? open_file() : 0;
    if (error) return error;
    uint64_t room = in_whole_pages(size);
    if (room > open_room.size) open_room = find_free_segments((size_t)((room + SEGMENT - 1) / SEGMENT));
    *place = open_room.place;
    open_room = (extent){*place + room, open_room.size - room};
    count_tenant((extent){*place, room}, 1);
    return 0;
}

void spill_free_room(uint64_t place, size_t size) {
    buf_add(&freed, &(extent){place, in_whole_pages(size)}, sizeof(extent));
}

typedef struct {
    job job;
    int fd;
    bool closes;
    buf extents;
} clearance;

static const extent *extents_of(const buf *list) { return (const extent *)(const void *)list->data; }

/* Where the file system makes no holes, the room still serves for later writes. */
static void clear(job *j) {
    const clearance *c = container_of(j, clearance, job);
    if (c->closes) {
        close(c->fd);
        return;
    }
    for (size_t i = 0; i < c->extents.len / sizeof(extent); i++) {
        extent e = extents_of(&c->extents)[i];
        fallocate(c->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)e.place, (off_t)e.size);
    }
}

static void free_clearance(job *j) {
    clearance *c = container_of(j, clearance, job);
    buf_free(&c->extents);
    mem_free(c);
}

void spill_tidy(void) {
    if (!freed.len || child_running()) return;
    for (size_t i = 0; i < freed.len / sizeof(extent); i++) count_tenant(extents_of(&freed)[i], -1);
    clearance c = {{.work = clear, .done = free_clearance}, spill_fd, !extent_count, freed};
    freed = (buf){0};
    job_start(&spill_write_lane, &((clearance *)mem_dup(&c, sizeof c))->job);
    if (extent_count) return;
    spill_fd = -1;
    child_keep_in_all(-1);
    open_room = (extent){0};
}
