/* One walk over a list, set, hash or sorted set, for the writers of snapshots and of commands. */
#pragma once

#include "db/object.h"

typedef struct {
    slice name;   /* the element, member or field */
    slice value;  /* in a hash */
    double score; /* in a sorted set */
} element;

typedef void element_handler(void *context, const element *e);

size_t elements_count(const object *o);
void elements_each(const object *o, element_handler *visit, void *context);
