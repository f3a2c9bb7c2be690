/* The checksums of DEBUG DIGEST, equal to 5.0's for equal data. Like those, they cover neither consumer groups nor the
 * time at which a key expires. */
#pragma once

#include "db/db.h"

data_digest digest_of_value(const database *db, const object *o);
data_digest digest_of_keyspace(void);
