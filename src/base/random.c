#include "base/random.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "base/panic.h"

static uint64_t state;

void random_seed(uint64_t seed) { state = seed; }

/* SplitMix64. */
uint64_t random_next(void) {
    state += 0x9e3779b97f4a7c15;
    uint64_t mixed = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

void random_secret(void *out, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)out + done, size - done, 0);
        if (got < 0 && errno != EINTR) panic("getrandom: %s", strerror(errno));
        if (got > 0) done += (size_t)got;
    }
}

void random_hex(char *out, size_t digits) {
    random_secret(out, digits);
    for (size_t i = 0; i < digits; i++) out[i] = "0123456789abcdef"[out[i] & 15];
    out[digits] = '\0';
}
