#include "repl/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "os/child.h"
#include "os/jobs.h"
#include "os/loop.h"
#include "persist/replication.h"
#include "resp/encode.h"

enum { CHUNK_SIZE = 64 * 1024, READ_AHEAD = 1024 * 1024 };

struct transfer {
    shared_buffer bytes;
    loop_watch source; /* the file, or the pipe from the child; only a pipe is watched */
    size_t readers;
    bool whole, failed;

    uint64_t file_size, file_offset;

    void (*moved)(void); /* NULL for a file */
    bool child_running;
    int child_end;
    char mark[TRANSFER_MARK_SIZE + 1];
};

static void free_if_unused(transfer *t) {
    if (t->readers) return;
    if (t->moved) {
        loop_close(&t->source); /* a child that is still writing fails at once */
    } else {
        jobs_close(t->source.fd); /* the file may have been replaced, and its last close is slow */
    }
    shared_buffer_restart(&t->bytes, 0);
    if (!t->child_running) mem_free(t);
}

transfer *transfer_from_file(const char *path) {
    uint64_t size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int error = fd < 0 ? errno : file_size(fd, &size);
    if (error) {
        log_warning("SYNC failed. Can't open/stat DB after BGSAVE: %s", strerror(error));
        if (fd >= 0) close(fd);
        return NULL;
    }
    transfer *t = mem_alloc(sizeof *t);
    *t = (transfer){.source.fd = fd, .file_size = size};
    char header[RESP_HEADER_SIZE];
    shared_buffer_append(&t->bytes, (slice){header, (size_t)(resp_put_header(header, '$', size) - header)});
    return t;
}

static void read_file(transfer *t) {
    char chunk[CHUNK_SIZE];
    size_t size = (size_t)min_i64(CHUNK_SIZE, (int64_t)(t->file_size - t->file_offset));
    int error = file_read_at(t->source.fd, chunk, size, t->file_offset);
    if (error) {
        log_warning("Read error sending DB to replica: %s", strerror(error));
        t->failed = true;
        return;
    }
    shared_buffer_append(&t->bytes, (slice){chunk, size});
    t->file_offset += size;
    t->whole = t->file_offset == t->file_size;
}

static void pace_pipe(transfer *t) {
    if (t->source.fd < 0 || loop_try_interest(&t->source, t->bytes.memory < READ_AHEAD ? LOOP_READ : 0)) return;
    log_warning("Can't watch the pipe of the transfer to replicas: %s", strerror(errno));
    t->failed = true;
    loop_close(&t->source);
}

/* The mark tells a replica that it has everything, so it follows only a drained pipe and a child that succeeded. */
static void seal_if_ended(transfer *t) {
    if (t->child_running || t->source.fd >= 0 || t->failed) return;
    shared_buffer_append(&t->bytes, slice_of(t->mark));
    t->whole = true;
}

static void read_pipe(loop_watch *watch, unsigned events) {
    (void)events;
    transfer *t = container_of(watch, transfer, source);
    char chunk[CHUNK_SIZE];
    ssize_t size = read(watch->fd, chunk, sizeof chunk);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (size > 0) {
        shared_buffer_append(&t->bytes, (slice){chunk, (size_t)size});
        pace_pipe(t);
    } else {
        t->failed |= size < 0;
        loop_close(watch);
        seal_if_ended(t);
    }
    t->moved();
}

static bool write_to_pipe(void *context) { return persist_write_snapshot(((transfer *)context)->child_end); }

static void child_ended(void *context, const child_outcome *outcome) {
    transfer *t = context;
    t->child_running = false;
    if (outcome->succeeded) {
        log_notice("Background RDB transfer terminated with success");
    } else {
        log_warning("Background transfer error");
        t->failed = true;
    }
    if (!t->readers) {
        free_if_unused(t);
        return;
    }
    seal_if_ended(t);
    t->moved();
}

transfer *transfer_from_child(void (*moved)(void)) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        log_warning("Can't make a pipe for the transfer to replicas: %s", strerror(errno));
        return NULL;
    }
    transfer *t = mem_alloc(sizeof *t);
    *t = (transfer){.source = {.fd = ends[0], .ready = read_pipe}, .moved = moved, .child_end = ends[1]};
    child_task task = {CHILD_TRANSFER, write_to_pipe, child_ended, .context = t, .keep = &ends[1], .keep_count = 1};
    int error = fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0 ? errno : child_start(&task);
    close(ends[1]);
    if (error) {
        log_warning("Can't save in background: fork: %s", strerror(error));
        free_if_unused(t);
        return NULL;
    }
    log_notice("Background RDB transfer started by pid %d", child_pid());
    t->child_running = true;
    random_hex(t->mark, TRANSFER_MARK_SIZE);
    shared_buffer_append(&t->bytes, SLICE("$EOF:"));
    shared_buffer_append(&t->bytes, slice_of(t->mark));
    shared_buffer_append(&t->bytes, SLICE("\r\n"));
    pace_pipe(t);
    return t;
}

void transfer_attach(transfer *t, shared_reader *r) {
    shared_reader_open(r, &t->bytes, 0);
    t->readers++;
}

static void drop_sent_bytes(transfer *t) {
    shared_buffer_trim(&t->bytes, t->bytes.end);
    if (t->moved) pace_pipe(t);
}

void transfer_detach(transfer *t, shared_reader *r) {
    shared_reader_close(r);
    t->readers--;
    drop_sent_bytes(t);
    free_if_unused(t);
}

slice transfer_peek(transfer *t, shared_reader *r) {
    if (!t->moved && !t->whole && !t->failed && r->offset == t->bytes.end) read_file(t);
    slice bytes = shared_reader_peek(r);
    drop_sent_bytes(t);
    return bytes;
}

bool transfer_is_done(const transfer *t, const shared_reader *r) { return t->whole && r->offset == t->bytes.end; }
bool transfer_has_failed(const transfer *t) { return t->failed; }
