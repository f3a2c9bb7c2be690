/* Host names and addresses that others give us, and that end up in INFO, which Sentinel parses. */
#pragma once

#include "base/slice.h"

enum { ADDRESS_SIZE = 256 };

static inline bool address_is_valid(slice address) {
    for (size_t i = 0; i < address.len; i++) {
        if ((unsigned char)address.ptr[i] <= ' ' || address.ptr[i] == ',') return false;
    }
    return address.len > 0 && address.len < ADDRESS_SIZE;
}

/* Leaves `out` alone and returns false if the address is not valid. */
static inline bool address_copy(char out[ADDRESS_SIZE], slice address) {
    if (!address_is_valid(address)) return false;
    *copy_bytes(out, address.ptr, address.len) = '\0';
    return true;
}
