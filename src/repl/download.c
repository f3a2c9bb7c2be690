#include "repl/download.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/num.h"

static bool parse_header(download *d, slice header) {
    const slice mark_prefix = SLICE("$EOF:");
    if (slice_starts_with(header, mark_prefix) && header.len == mark_prefix.len + TRANSFER_MARK_SIZE) {
        d->ends_with_mark = true;
        memcpy(d->mark, header.ptr + mark_prefix.len, TRANSFER_MARK_SIZE);
        log_notice("MASTER <-> REPLICA sync: receiving streamed RDB from master");
        return true;
    }
    if (slice_starts_with(header, SLICE("$")) && num_parse_u64(slice_from(header, 1), &d->size)) {
        log_notice("MASTER <-> REPLICA sync: receiving %" PRIu64 " bytes from master", d->size);
        return true;
    }
    if (slice_starts_with(header, SLICE("-"))) {
        log_warning("MASTER aborted replication with an error: %.*s", SLICE_ARGS(slice_from(header, 1)));
    } else {
        log_warning("Bad protocol from MASTER: expected the size of a snapshot, got '%.*s'", SLICE_ARGS(header));
    }
    return false;
}

bool download_begin(download *d, slice header) {
    *d = (download){0};
    if (!parse_header(d, header)) return false;
    char name[64];
    (void)snprintf(name, sizeof name, "temp-%" PRId64 ".%d.rdb", clock_now() / 1000, (int)getpid());
    int error = file_draft_open(&d->draft, name, FILE_PACED);
    if (error) log_warning("Opening the temp file needed for MASTER <-> REPLICA synchronization: %s", strerror(error));
    d->open = !error;
    return d->open;
}

download_status download_take(download *d, buf *input) {
    slice bytes = buf_slice(input);
    bool whole;
    if (d->ends_with_mark) {
        /* The master sends nothing after the mark, so the last bytes in hand may always be it. */
        whole = slice_ends_with(bytes, (slice){d->mark, TRANSFER_MARK_SIZE});
        bytes.len -= min_size(bytes.len, TRANSFER_MARK_SIZE);
    } else {
        whole = bytes.len >= d->size - d->draft.size;
        if (whole) bytes.len = (size_t)(d->size - d->draft.size);
    }
    int error = file_draft_write(&d->draft, bytes);
    if (error) {
        log_warning("Write error or short write writing to the DB dump file needed for MASTER <-> REPLICA "
                    "synchronization: %s",
                    strerror(error));
        return DOWNLOAD_FAILED;
    }
    buf_drop_front(input, whole && d->ends_with_mark ? input->len : bytes.len);
    return whole ? DOWNLOAD_WHOLE : DOWNLOAD_PARTIAL;
}

void download_discard(download *d) {
    if (d->open) file_draft_discard(&d->draft);
    d->open = false;
}
