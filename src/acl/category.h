/* The categories of commands, as permissions name them. A set of them is a bit for each. */
#pragma once

#include "base/slice.h"

typedef uint32_t category_set;

size_t category_count(void);
/* Without the '@'. */
const char *category_name(size_t index);
/* The set of that one category, named in any letter case; 0 if there is none. */
category_set category_find(slice name);
