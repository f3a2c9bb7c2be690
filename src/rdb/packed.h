/* The containers that Redis packs small collections into, read from untrusted bytes. */
#pragma once

#include "rdb/listpack.h"

typedef enum { PACKED_INTSET, PACKED_ZIPMAP, PACKED_ZIPLIST, PACKED_LISTPACK } packed_kind;

/* Returns false to stop the walk. An element's text lies in the container. */
typedef bool packed_visitor(void *context, const packed_item *element);

/* Visits each element in order. Returns false if the container is damaged or the visitor stopped. */
bool packed_each(packed_kind kind, slice bytes, packed_visitor *visit, void *context);
const char *packed_name(packed_kind kind);
