#include "types/hll.h"

#include <math.h>

enum {
    FORM_AT = 4,
    COUNT_AT = 8,
    HEADER_SIZE = 16,
    DENSE_SIZE = HEADER_SIZE + HLL_REGISTERS * 6 / 8,
    FORM_DENSE = 0,
    FORM_SPARSE = 1,
    INDEX_BITS = 14,
    HIGHEST_VALUE = 64 - INDEX_BITS + 1,
    SPARSE_VALUE_MAX = 32,
    VALUE_RUN_MAX = 4,
    SHORT_ZERO_RUN_MAX = 64
};

/* Registers of one value, and the bytes that say so. A size of 0 means that the bytes ended. */
typedef struct {
    unsigned value, length, size;
} run;

hll_offer hll_offer_of(slice element) {
    const uint64_t k = UINT64_C(0xc6a4a7935bd1e995);
    uint64_t hash = UINT64_C(0xadc83b19) ^ element.len * k;
    for (; element.len >= 8; element = slice_from(element, 8)) {
        uint64_t word = load_le64(element.ptr) * k;
        hash = (hash ^ (word ^ word >> 47) * k) * k;
    }
    if (element.len) hash = (hash ^ load_le_partial(element.ptr, element.len)) * k;
    hash = (hash ^ hash >> 47) * k;
    hash ^= hash >> 47;
    int zeros = __builtin_ctzll(hash >> INDEX_BITS | UINT64_C(1) << (HIGHEST_VALUE - 1));
    return (hll_offer){(uint16_t)(hash % HLL_REGISTERS), (uint8_t)(zeros + 1)};
}

bool hll_is_dense(slice hll) { return hll.ptr[FORM_AT] == FORM_DENSE; }

bool hll_has_header(slice bytes) {
    if (bytes.len < HEADER_SIZE || !slice_starts_with(bytes, SLICE("HYLL"))) return false;
    return hll_is_dense(bytes) ? bytes.len == DENSE_SIZE : bytes.ptr[FORM_AT] == FORM_SPARSE;
}

bool hll_cached_count(slice hll, uint64_t *count) {
    *count = load_le64(hll.ptr + COUNT_AT);
    return *count <= INT64_MAX;
}

void hll_cache_count(char *hll, uint64_t count) { store_le64(hll + COUNT_AT, count); }
void hll_mark_stale(char *hll) { hll_cache_count(hll, load_le64(hll + COUNT_AT) | UINT64_C(1) << 63); }

/* Four dense registers fill three bytes. */
static unsigned dense_get(const char *hll, size_t index) {
    return (unsigned)(load_le_partial(hll + HEADER_SIZE + index / 4 * 3, 3) >> index % 4 * 6) & 63;
}

static void dense_set(char *hll, size_t index, unsigned value) {
    char *group = hll + HEADER_SIZE + index / 4 * 3;
    uint64_t bits = load_le_partial(group, 3) ^ (uint64_t)(dense_get(hll, index) ^ value) << index % 4 * 6;
    store_le16(group, (uint16_t)bits);
    group[2] = (char)(bits >> 16);
}

ALWAYS_INLINE run run_at(slice hll, size_t at) {
    if (at >= hll.len) return (run){0};
    unsigned byte = (uint8_t)hll.ptr[at];
    if (byte & 0x80) return (run){(byte >> 2 & 31) + 1, (byte & 3) + 1, 1};
    if (!(byte & 0x40)) return (run){0, byte + 1, 1};
    return at + 1 < hll.len ? (run){0, (load_be16(hll.ptr + at) & 0x3fffU) + 1, 2} : (run){0};
}

/* Writes nothing for a length of 0. */
static char *put_run(char *out, unsigned value, unsigned length) {
    if (length == 0) return out;
    if (value == 0 && length > SHORT_ZERO_RUN_MAX) {
        store_be16(out, (uint16_t)(0x4000 | (length - 1)));
        return out + 2;
    }
    *out = (char)(value ? 0x80 | (value - 1) << 2 | (length - 1) : length - 1);
    return out + 1;
}

void hll_create(buf *out) {
    static const char header[HEADER_SIZE] = {'H', 'Y', 'L', 'L', FORM_SPARSE};
    out->len = 0;
    buf_add(out, header, sizeof header);
    buf_end_at(out, put_run(buf_room(out, 2), 0, HLL_REGISTERS));
    hll_mark_stale(out->data);
}

typedef struct {
    run run;
    size_t at, previous_at, first_index;
} run_place;

static run_place find_run(slice hll, size_t index) {
    run_place place = {.at = HEADER_SIZE, .previous_at = HEADER_SIZE};
    for (;;) {
        place.run = run_at(hll, place.at);
        if (place.run.size == 0 || index < place.first_index + place.run.length) return place;
        place.first_index += place.run.length;
        place.previous_at = place.at;
        place.at += place.run.size;
    }
}

int hll_register(slice hll, size_t index) {
    if (hll_is_dense(hll)) return (int)dense_get(hll.ptr, index);
    run found = find_run(hll, index).run;
    return found.size ? (int)found.value : -1;
}

bool hll_merge(hll_registers *registers, slice hll) {
    uint8_t *to = registers->at;
    if (hll_is_dense(hll)) {
        for (size_t i = 0; i < HLL_REGISTERS; i++) to[i] = (uint8_t)max_size(to[i], dense_get(hll.ptr, i));
        return true;
    }
    size_t index = 0;
    for (size_t at = HEADER_SIZE; at < hll.len;) {
        run r = run_at(hll, at);
        if (r.size == 0 || r.length > HLL_REGISTERS - index) return false;
        for (size_t i = index; r.value && i < index + r.length; i++) to[i] = (uint8_t)max_size(to[i], r.value);
        index += r.length;
        at += r.size;
    }
    return index == HLL_REGISTERS;
}

static bool store_sparse(buf *hll, const hll_registers *registers, size_t limit) {
    for (unsigned index = 0, length; index < HLL_REGISTERS; index += length) {
        unsigned value = registers->at[index];
        unsigned most = (unsigned)min_size(value ? VALUE_RUN_MAX : HLL_REGISTERS, HLL_REGISTERS - index);
        if (value > SPARSE_VALUE_MAX) return false;
        for (length = 1; length < most && registers->at[index + length] == value;) length++;
        buf_end_at(hll, put_run(buf_room(hll, 2), value, length));
        if (hll->len > limit) return false;
    }
    hll->data[FORM_AT] = FORM_SPARSE;
    return true;
}

void hll_store(buf *hll, const hll_registers *registers, size_t sparse_limit) {
    hll->len = HEADER_SIZE;
    if (store_sparse(hll, registers, sparse_limit)) return;
    hll->len = HEADER_SIZE;
    memset(buf_room(hll, DENSE_SIZE - HEADER_SIZE), 0, DENSE_SIZE - HEADER_SIZE);
    hll->len = DENSE_SIZE;
    hll->data[FORM_AT] = FORM_DENSE;
    for (size_t i = 0; i < HLL_REGISTERS; i++) dense_set(hll->data, i, registers->at[i]);
}

void hll_raise_dense(char *hll, hll_offer offer) {
    dense_set(hll, offer.index, offer.value);
    hll_mark_stale(hll);
}

static void splice(buf *hll, size_t at, size_t old_size, slice bytes) {
    buf_room(hll, bytes.len);
    memmove(hll->data + at + bytes.len, hll->data + at + old_size, hll->len - at - old_size);
    memcpy(hll->data + at, bytes.ptr, bytes.len);
    hll->len = hll->len - old_size + bytes.len;
}

/* An edit leaves at most three runs between two old ones, and only those can have become joinable. */
static void join_equal_runs(buf *hll, size_t at) {
    for (int steps = 0; steps < 5; steps++) {
        run left = run_at(buf_slice(hll), at), right = run_at(buf_slice(hll), at + left.size);
        if (left.value && left.value == right.value && left.length + right.length <= VALUE_RUN_MAX) {
            char joined[2];
            splice(hll, at, 2,
                   (slice){joined, (size_t)(put_run(joined, left.value, left.length + right.length) - joined)});
        } else {
            at += left.size;
        }
    }
}

static bool raise_sparse(buf *hll, hll_offer offer, size_t limit) {
    if (offer.value > SPARSE_VALUE_MAX) return false;
    run_place place = find_run(buf_slice(hll), offer.index);
    unsigned before = (unsigned)(offer.index - place.first_index);
    char pieces[5], *end = put_run(pieces, place.run.value, before);
    end = put_run(put_run(end, offer.value, 1), place.run.value, place.run.length - before - 1);
    size_t size = (size_t)(end - pieces);
    if (size > place.run.size && hll->len + size - place.run.size > limit) return false;
    splice(hll, place.at, place.run.size, (slice){pieces, size});
    join_equal_runs(hll, place.previous_at);
    hll_mark_stale(hll->data);
    return true;
}

bool hll_raise(buf *hll, hll_offer offer, size_t sparse_limit) {
    if (!hll_is_dense(buf_slice(hll))) {
        if (raise_sparse(hll, offer, sparse_limit)) return true;
        hll_registers registers = {0};
        if (!hll_merge(&registers, buf_slice(hll))) return false;
        hll_store(hll, &registers, 0);
    }
    hll_raise_dense(hll->data, offer);
    return true;
}

/* The two series of Ertl's estimator, summed until they stop changing. */
static double sigma(double x) {
    if (x == 1) return INFINITY;
    double sum = x;
    for (int k = 0;; k++) {
        x *= x;
        double next = sum + ldexp(x, k);
        if (next == sum) return sum;
        sum = next;
    }
}

static double tau(double x) {
    if (x == 0 || x == 1) return 0;
    double sum = 1 - x;
    for (int k = 1;; k++) {
        x = sqrt(x);
        double next = sum - ldexp((1 - x) * (1 - x), -k);
        if (next == sum) return sum / 3;
        sum = next;
    }
}

uint64_t hll_estimate(const hll_registers *registers) {
    const double m = HLL_REGISTERS;
    unsigned with_value[64] = {0};
    for (size_t i = 0; i < HLL_REGISTERS; i++) with_value[registers->at[i]]++;
    double z = m * tau(1 - with_value[HIGHEST_VALUE] / m);
    for (int value = HIGHEST_VALUE - 1; value > 0; value--) z = (z + with_value[value]) / 2;
    z += m * sigma(with_value[0] / m);
    double estimate = z > 0 ? round(0.5 / M_LN2 * m * m / z) : INFINITY;
    return estimate < 0x1p63 ? (uint64_t)estimate : INT64_MAX;
}

void hll_describe_runs(slice hll, buf *out) {
    run r;
    for (size_t at = HEADER_SIZE; (r = run_at(hll, at)).size; at += r.size) {
        if (at > HEADER_SIZE) buf_add_char(out, ' ');
        if (r.value) {
            buf_printf(out, "v:%u,%u", r.value, r.length);
        } else {
            buf_printf(out, "%c:%u", r.size == 2 ? 'Z' : 'z', r.length);
        }
    }
}
