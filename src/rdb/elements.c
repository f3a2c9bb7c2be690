#include "rdb/elements.h"

#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"

size_t elements_count(const object *o) {
    switch (o->type) {
    case TYPE_LIST: return list_count(object_value(o));
    case TYPE_SET: return set_count(object_value(o));
    case TYPE_HASH: return hash_count(object_value(o));
    default: return zset_count(object_value(o));
    }
}

void elements_each(const object *o, element_handler *visit, void *context) {
    element e = {0};
    if (o->type == TYPE_LIST) {
        for (list_iterator it = list_iterate(object_value(o), 0, false); list_next(&it, &e.name);) visit(context, &e);
    } else if (o->type == TYPE_SET) {
        for (set_iterator it = set_iterate(object_value(o)); set_next(&it, &e.name);) visit(context, &e);
    } else if (o->type == TYPE_HASH) {
        for (hash_iterator it = hash_iterate(object_value(o)); hash_next(&it, &e.name, &e.value);) visit(context, &e);
    } else {
        zset_iterator it = zset_iterate(object_value(o), 0, false);
        while (zset_next(&it, &e.name, &e.score)) visit(context, &e);
    }
}
