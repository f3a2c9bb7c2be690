/* Receiving a master's snapshot into a temporary file. */
#pragma once

#include "base/buf.h"
#include "os/file.h"
#include "repl/transfer.h"

typedef struct {
    file_draft draft;
    bool open;
    bool ends_with_mark;
    uint64_t size; /* without a mark */
    char mark[TRANSFER_MARK_SIZE];
} download;

typedef enum { DOWNLOAD_PARTIAL, DOWNLOAD_WHOLE, DOWNLOAD_FAILED } download_status;

/* `header` is the line that precedes the snapshot. Failures here and below are logged. */
bool download_begin(download *d, slice header);
/* Takes the snapshot's bytes from the front of `input`, and leaves what follows them. */
download_status download_take(download *d, buf *input);
/* Removes the file, if there is one. */
void download_discard(download *d);
