/* What the codecs of lists, sets, hashes and sorted sets share. Whatever its form in a file, a collection is built
 * through its type's own functions, one element at a time. Lists, and compact hashes and sorted sets, are written as
 * ziplists, so that files are as small as 5.0's. */
#pragma once

#include "rdb/codec.h"
#include "rdb/packed.h"
#include "resp/encode.h"

/* A loop over a count that the input gives, which ends at the first failure. */
#define rdb_repeat(in) for (uint64_t left_ = rdb_read_len(in); left_ && !(in)->failed; left_--)

/* Reads a string that holds a container, and visits its elements. */
void rdb_read_packed(rdb_in *in, packed_kind kind, packed_visitor *visit, void *context);

/* The same for elements that come in rows of `width`, at most PACKED_WIDEST_ROW. */
enum { PACKED_WIDEST_ROW = 3 };
typedef bool packed_row_visitor(void *context, const packed_item *row);
void rdb_read_packed_rows(rdb_in *in, packed_kind kind, size_t width, packed_row_visitor *visit, void *context);

/* Searching a compact value for each name would make loading it quadratic. All zero has seen none. */
enum { NAME_FILTER_BITS = 12 };
typedef struct {
    uint64_t seen[(1 << NAME_FILTER_BITS) / 64];
} name_filter;
/* False for every name that has come before, and for a few others, which merely take the slow way. */
bool name_is_surely_new(name_filter *filter, slice name);

/* `items` items, as commands of the form `name key item item ...`. */
typedef struct {
    rdb_out *out;
    slice name, key;
    size_t words_per_item, items, room;
} command_batch;
/* Where to append the next item's words. */
buf *command_batch_next(command_batch *batch);
