/* The checksums of DEBUG DIGEST, equal to 5.0's for equal data. Like those, they cover neither consumer groups nor the
 * time at which a key expires. */
#pragma once

#include "db/db.h"

enum { DIGEST_SIZE = 20 };

typedef struct {
    uint8_t bytes[DIGEST_SIZE];
} digest;

digest digest_of_value(const database *db, const object *o);
digest digest_of_keyspace(void);
