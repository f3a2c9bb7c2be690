/* HyperLogLog, in the bytes that 5.0 stores: a header with a cached count, then registers, dense or as sparse runs.
 * Any string can claim to be one, so all but hll_has_header need that to hold, and report damaged runs. */
#pragma once

#include "base/buf.h"

enum { HLL_REGISTERS = 16384 };

typedef struct {
    uint8_t at[HLL_REGISTERS];
} hll_registers;

/* What one element contributes: a register keeps the highest value that it is offered. */
typedef struct {
    uint16_t index;
    uint8_t value;
} hll_offer;

hll_offer hll_offer_of(slice element);

bool hll_has_header(slice bytes);
bool hll_is_dense(slice hll);
/* Replaces the content of `out` with an empty one. */
void hll_create(buf *out);

/* The register's value, or -1 if the runs end before it. */
int hll_register(slice hll, size_t index);
/* Both need an offer above its register, and mark the cached count as stale. hll_raise takes either form, and turns
 * dense past `sparse_limit` bytes; it returns false if it then finds damage. */
void hll_raise_dense(char *hll, hll_offer offer);
bool hll_raise(buf *hll, hll_offer offer, size_t sparse_limit);

/* Raises `registers` to those of `hll`. Returns false for damaged runs. */
bool hll_merge(hll_registers *registers, slice hll);
/* Replaces the registers of `hll`, in the sparse form if they fit in `sparse_limit` bytes. The header stays. */
void hll_store(buf *hll, const hll_registers *registers, size_t sparse_limit);

uint64_t hll_estimate(const hll_registers *registers);
/* Returns false if it is stale. */
bool hll_cached_count(slice hll, uint64_t *count);
void hll_cache_count(char *hll, uint64_t count);
void hll_mark_stale(char *hll);

/* The runs of a sparse one as text, for PFDEBUG DECODE. */
void hll_describe_runs(slice hll, buf *out);
