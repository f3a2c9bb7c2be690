#include "base/hash.h"

typedef struct {
    uint64_t a, b, c, d;
} sip_state;

static uint64_t key_low, key_high;

void hash_set_key(const uint8_t key[16]) {
    key_low = load_le64(key);
    key_high = load_le64(key + 8);
}

ALWAYS_INLINE uint64_t rotate(uint64_t value, unsigned by) { return value << by | value >> (64 - by); }

ALWAYS_INLINE void sip_round(sip_state *s) {
    s->a += s->b;
    s->c += s->d;
    s->b = rotate(s->b, 13) ^ s->a;
    s->d = rotate(s->d, 16) ^ s->c;
    s->a = rotate(s->a, 32) + s->d;
    s->c += s->b;
    s->b = rotate(s->b, 17) ^ s->c;
    s->d = rotate(s->d, 21) ^ s->a;
    s->c = rotate(s->c, 32);
}

ALWAYS_INLINE void absorb(sip_state *s, uint64_t word) {
    s->d ^= word;
    sip_round(s);
    s->a ^= word;
}

uint64_t hash_bytes(slice bytes) {
    sip_state s = {key_low ^ 0x736f6d6570736575, key_high ^ 0x646f72616e646f6d, key_low ^ 0x6c7967656e657261,
                   key_high ^ 0x7465646279746573};
    size_t at = 0;
    for (; at + 8 <= bytes.len; at += 8) absorb(&s, load_le64(bytes.ptr + at));
    absorb(&s, load_le_partial(bytes.ptr + at, bytes.len - at) | (uint64_t)bytes.len << 56);
    s.c ^= 0xff;
    sip_round(&s);
    sip_round(&s);
    sip_round(&s);
    return s.a ^ s.b ^ s.c ^ s.d;
}
