#include "stream/content_token.h"

#include <sha1.h>
#include <xxhash.h>

#include "base/buf.h"

static uint64_t rotate_left(uint64_t bits) { return bits << 1 | bits >> 63; }

/* Each pair is hashed as its name, the name's length and its value. Sums and XORs make the order count for nothing. */
void stream_content_token(const slice *words, size_t pairs, char token[STREAM_CONTENT_TOKEN_SIZE]) {
    XXH128_hash_t sum = {0}, parity = {0};
    buf bytes = {0};
    for (const slice *pair = words; pair < words + 2 * pairs; pair += 2) {
        char name_len[8];
        store_le64(name_len, pair[0].len);
        bytes.len = 0;
        buf_add_slice(&bytes, pair[0]);
        buf_add(&bytes, name_len, sizeof name_len);
        buf_add_slice(&bytes, pair[1]);
        XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.len);
        sum = (XXH128_hash_t){sum.low64 + hash.low64, sum.high64 + hash.high64};
        parity = (XXH128_hash_t){parity.low64 ^ hash.low64, parity.high64 ^ hash.high64};
    }
    buf_free(&bytes);
    store_le64(token, sum.low64 ^ rotate_left(parity.high64));
    store_le64(token + 8, sum.high64 ^ rotate_left(parity.low64));
}

/* The sum of each pair's SHA-1, in two 64-bit halves. */
void stream_sha1_content_token(const slice *words, size_t pairs, char token[STREAM_CONTENT_TOKEN_SIZE]) {
    uint64_t low = 0, high = 0;
    for (const slice *pair = words; pair < words + 2 * pairs; pair += 2) {
        uint8_t name_len[4], digest[SHA1_DIGEST_LENGTH];
        store_le32(name_len, (uint32_t)pair[0].len);
        SHA1_CTX hash;
        SHA1Init(&hash);
        SHA1Update(&hash, name_len, sizeof name_len);
        SHA1Update(&hash, (const uint8_t *)pair[0].ptr, pair[0].len);
        SHA1Update(&hash, (const uint8_t *)pair[1].ptr, pair[1].len);
        SHA1Final(digest, &hash);
        low += load_le64(digest);
        high += load_le64(digest + 8);
    }
    store_le64(token, low);
    store_le64(token + 8, high);
}
