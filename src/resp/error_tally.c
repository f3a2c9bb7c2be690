#include "resp/error_tally.h"

#include <ctype.h>

enum { COMPARED_BYTES = 64 };

static struct {
    error_count codes[MOST_ERROR_CODES];
    size_t code_count;
    uint64_t total;

    error_count *latest;
    char latest_text[COMPARED_BYTES];
    size_t latest_len;
    bool latest_repeats;
} tally;

/* An error with no word of its own before a space counts as ERR. */
static error_count code_of(slice error) {
    error_count found = {"ERR", 0};
    const char *space = memchr(error.ptr, ' ', min_size(error.len, LONGEST_ERROR_CODE));
    size_t len = space ? (size_t)(space - error.ptr) : 0;
    if (len) found.code[len] = '\0';
    for (size_t i = 0; i < len; i++)
        found.code[i] = isalnum((unsigned char)error.ptr[i]) || error.ptr[i] == '-' ? error.ptr[i] : (char)'_';
    return found;
}

static error_count *obtain_count(error_count wanted) {
    for (size_t i = 0; i < tally.code_count; i++) {
        if (strcmp(tally.codes[i].code, wanted.code) == 0) return &tally.codes[i];
    }
    if (tally.code_count == MOST_ERROR_CODES) return NULL;
    tally.codes[tally.code_count] = wanted;
    return &tally.codes[tally.code_count++];
}

void error_tally_add(slice error) {
    tally.total++;
    tally.latest = obtain_count(code_of(error));
    if (tally.latest) tally.latest->count++;
    tally.latest_repeats = tally.latest_len && slice_starts_with(error, (slice){tally.latest_text, tally.latest_len});
    tally.latest_len = min_size(error.len, COMPARED_BYTES);
    copy_bytes(tally.latest_text, error.ptr, tally.latest_len);
}

void error_tally_drop_repeat(void) {
    if (!tally.latest_repeats) return;
    tally.latest_repeats = false;
    tally.total--;
    if (tally.latest) tally.latest->count--;
}

void error_tally_reset(void) { memset(&tally, 0, sizeof tally); }
uint64_t error_tally_total(void) { return tally.total; }
const error_count *error_tally_at(size_t index) { return index < tally.code_count ? &tally.codes[index] : NULL; }
