#include "rdb/crc64.h"

#ifdef HAVE_ISAL
#include <isa-l/crc64.h>

uint64_t crc64_update(uint64_t crc, slice bytes) {
    return ~crc64_jones_refl(~crc, (const unsigned char *)bytes.ptr, bytes.len);
}

#else
#define REFLECTED_POLYNOMIAL UINT64_C(0x95AC9329AC4BC9B5)

/* Row n gives the effect of a byte that is followed by n more. */
static uint64_t effects[8][256];

static void fill_effects(void) {
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (int row = 0; row < 8; row++) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? REFLECTED_POLYNOMIAL : 0);
            effects[row][byte] = crc;
        }
    }
}

uint64_t crc64_update(uint64_t crc, slice bytes) {
    if (!effects[0][1]) fill_effects();
    for (; bytes.len >= 8; bytes = slice_from(bytes, 8)) {
        uint64_t word = crc ^ load_le64(bytes.ptr);
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) crc ^= effects[7 - i][word >> 8 * i & 0xff];
    }
    for (size_t i = 0; i < bytes.len; i++) crc = crc >> 8 ^ effects[0][(crc ^ (uint8_t)bytes.ptr[i]) & 0xff];
    return crc;
}
#endif
