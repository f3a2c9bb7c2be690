/* The checksum of DEBUG DIGEST. All zero is that of nothing. */
#pragma once

#include "base/slice.h"

enum { DIGEST_SIZE = 20 };

typedef struct {
    uint8_t bytes[DIGEST_SIZE];
} data_digest;

static inline slice digest_bytes(const data_digest *d) { return (slice){(const char *)d->bytes, DIGEST_SIZE}; }

/* The order of what is folded in does not matter; that of what is chained does. */
void digest_fold(data_digest *d, slice bytes);
void digest_chain(data_digest *d, slice bytes);
void digest_fold_pair(data_digest *d, slice first, slice second);
