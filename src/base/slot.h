/* The hash slots of Redis Cluster. */
#pragma once

#include "base/slice.h"

enum { SLOT_COUNT = 16384 };

/* The bytes that decide a key's slot: its {tag} if it has one that is not empty, or else all of it. */
slice slot_tag_of(slice key);
unsigned slot_of(slice key);
