#include "persist/aof_seal.h"

#include "base/num.h"
#include "config/settings.h"
#include "rdb/crc64.h"

#define TAG "frsum1 "
#define OFF " off"

enum { OWNER_AT = sizeof TAG - 1, OWNER_DIGITS = 4, SUM_AT = OWNER_AT + OWNER_DIGITS + 1, SUM_DIGITS = 8 };
enum { LENGTH_AT = SUM_AT + SUM_DIGITS + 1 };
_Static_assert(LENGTH_AT + NUM_INT_SIZE + sizeof OFF + 2 <= AOF_SEAL_LONGEST_TEXT, "the text fits");

static uint16_t our_owner(void) { return (uint16_t)(1 + crc64_update(0, slice_of(settings.dbfilename)) % UINT16_MAX); }

/* The owner is mixed in so that the sum guards it too. */
aof_seal aof_seal_of(uint64_t length, uint64_t crc) {
    uint16_t owner = our_owner();
    return (aof_seal){length, (uint32_t)crc ^ owner, owner, false};
}

aof_seal aof_seal_disowned(aof_seal seal) { return (aof_seal){seal.length, seal.sum ^ seal.owner, 0, seal.off}; }

bool aof_seal_fits(aof_seal seal, uint64_t crc) { return seal.sum == ((uint32_t)crc ^ seal.owner); }
bool aof_seal_is_ours(aof_seal seal) { return seal.owner == our_owner(); }

static char *put_hex_word(char *out, uint32_t value, int digits) {
    for (int i = digits; i-- > 0; value >>= 4) out[i] = "0123456789abcdef"[value & 15];
    out[digits] = ' ';
    return out + digits + 1;
}

/* The text and its CRLF. */
static char *put_text(char *out, aof_seal seal) {
    out = copy_bytes(out, TAG, OWNER_AT);
    out = put_hex_word(out, seal.owner, OWNER_DIGITS);
    out = put_hex_word(out, seal.sum, SUM_DIGITS);
    out = num_format_u64(out, seal.length);
    if (seal.off) out = copy_bytes(out, OFF, sizeof OFF - 1);
    return copy_bytes(out, "\r\n", 2);
}

void aof_seal_add(buf *out, aof_seal seal) {
    char *head = buf_room(out, AOF_SEAL_HEAD + AOF_SEAL_LONGEST_TEXT);
    char *text = copy_bytes(head, "*2\r\n$4\r\nECHO\r\n$00\r\n", AOF_SEAL_HEAD), *end = put_text(text, seal);
    ptrdiff_t len = end - text - 2;
    text[-4] = (char)('0' + len / 10);
    text[-3] = (char)('0' + len % 10);
    buf_end_at(out, end);
}

int aof_seal_write(file_draft *draft, aof_seal seal) {
    buf command = {0};
    aof_seal_add(&command, seal);
    int error = file_draft_write(draft, buf_slice(&command));
    buf_free(&command);
    return error;
}

bool aof_seal_is_meant(slice text) {
    if (text.len <= LENGTH_AT) return false;
    int differences = 0;
    for (size_t i = 0; i < OWNER_AT; i++) differences += text.ptr[i] != TAG[i];
    return differences <= 1;
}

/* What is not a digit gives some value that is spelled otherwise. */
static uint32_t hex_value(const char *text, int digits) {
    uint32_t value = 0;
    for (int i = 0; i < digits; i++) value = value << 4 | ((unsigned)(text[i] + (text[i] > '9' ? 9 : 0)) & 15);
    return value;
}

bool aof_seal_parse(slice bytes, aof_seal *seal) {
    size_t end = LENGTH_AT;
    while (end < min_size(bytes.len, AOF_SEAL_LONGEST_TEXT) && bytes.ptr[end] >= '0' && bytes.ptr[end] <= '9') end++;
    if (end >= bytes.len || !num_parse_u64((slice){bytes.ptr + LENGTH_AT, end - LENGTH_AT}, &seal->length))
        return false;
    seal->owner = (uint16_t)hex_value(bytes.ptr + OWNER_AT, OWNER_DIGITS);
    seal->sum = hex_value(bytes.ptr + SUM_AT, SUM_DIGITS);
    seal->off = bytes.ptr[end] == ' ';
    char text[AOF_SEAL_LONGEST_TEXT];
    return slice_starts_with(bytes, (slice){text, (size_t)(put_text(text, *seal) - text)});
}

bool aof_seal_find(slice bytes, size_t *at, aof_seal *seal) {
    for (const char *tag; *at < bytes.len && (tag = memmem(bytes.ptr + *at, bytes.len - *at, TAG, OWNER_AT)); ++*at) {
        *at = (size_t)(tag - bytes.ptr);
        if (aof_seal_parse(slice_from(bytes, *at), seal)) return true;
    }
    return false;
}
