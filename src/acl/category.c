#include "acl/category.h"

/* In the order that replies list them. */
static const char *const names[] = {"keyspace",  "read",       "write",       "set",      "sortedset",   "list",
                                    "hash",      "string",     "array",       "bitmap",   "hyperloglog", "geo",
                                    "stream",    "pubsub",     "admin",       "fast",     "slow",        "blocking",
                                    "dangerous", "connection", "transaction", "scripting"};

size_t category_count(void) { return countof(names); }
const char *category_name(size_t index) { return names[index]; }

category_set category_find(slice name) {
    for (size_t i = 0; i < countof(names); i++) {
        if (slice_is(name, names[i])) return (category_set)1 << i;
    }
    return 0;
}
