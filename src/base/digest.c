#include "base/digest.h"

#include <sha1.h>

static data_digest sha1_of(slice bytes) {
    data_digest result;
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, (const uint8_t *)bytes.ptr, bytes.len);
    SHA1Final(result.bytes, &context);
    return result;
}

void digest_fold(data_digest *d, slice bytes) {
    data_digest added = sha1_of(bytes);
    for (size_t i = 0; i < DIGEST_SIZE; i++) d->bytes[i] ^= added.bytes[i];
}

void digest_chain(data_digest *d, slice bytes) {
    digest_fold(d, bytes);
    *d = sha1_of(digest_bytes(d));
}

void digest_fold_pair(data_digest *d, slice first, slice second) {
    data_digest pair = {0};
    digest_chain(&pair, first);
    digest_chain(&pair, second);
    digest_fold(d, digest_bytes(&pair));
}
