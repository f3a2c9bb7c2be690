/* A snapshot on its way to replicas, framed as they expect it. It is read from its source only as fast as they take it.
 */
#pragma once

#include "repl/shared_buffer.h"

enum { TRANSFER_MARK_SIZE = 40 };

typedef struct transfer transfer;

/* Each returns NULL, with the cause logged, or a transfer that lasts until its last reader is detached. Attach all
 * readers at once. `moved` is called when a child's transfer has more bytes, or has ended. */
transfer *transfer_from_file(const char *path);
transfer *transfer_from_child(void (*moved)(void));

void transfer_attach(transfer *t, shared_reader *r);
void transfer_detach(transfer *t, shared_reader *r);

/* The next bytes for this reader, or none for now. */
slice transfer_peek(transfer *t, shared_reader *r);
bool transfer_is_done(const transfer *t, const shared_reader *r);
bool transfer_has_failed(const transfer *t);
