/* Sends parcels to the spill file, in batches, on a thread. A parcel turns cold once the disk has it. If the write
 * fails it stays warm, and the log says so once. */
#pragma once

#include "stream/parcel.h"

typedef struct {
    uint64_t leaving_bytes; /* of parcels that are on their way */
    uint64_t failures;
} spill_state;
extern spill_state spill;

/* Whether the batch that is being gathered can take another. */
bool spill_has_room(void);
/* The parcel must be warm, and not leaving. */
void spill_add(parcel *p);
/* Starts to write that batch, unless another is under way. With `wait`, returns when nothing is leaving. */
void spill_send(bool wait);
