/* Whether a replica has all that its offset says. One that has not is *unfit*: it must not confirm writes, nor be
 * promoted.
 *
 * A command that fails here leaves a *gap*. The stream goes on, so that reads stay as fresh as they can, and a full
 * sync closes the gap. Since the cause may come again, each such repair waits longer than the one before. */
#pragma once

#include "resp/request.h"

typedef enum {
    FIT,
    UNFIT_GAP,
    UNFIT_DISK,   /* its AOF is failing */
    UNFIT_STOPPED /* it cannot go on, although all that it has is right */
} fitness;

/* Each `offset` is the position that the stream has reached. */
fitness fitness_at(uint64_t offset);
const char *fitness_name(fitness f);
bool fitness_has_gap(void);
/* The offset up to which the data is whole. */
uint64_t fitness_whole_offset(uint64_t offset);

/* These log and count a command of the master: one that was passed over, and one that the stream stops at. */
void fitness_note_failure(const request_args *words, slice cause, uint64_t offset);
void fitness_note_stop(const request_args *words, slice cause, uint64_t offset);

/* Whether a working link should be broken for a repair. */
bool fitness_repair_is_due(void);
/* Whether the link that is being made should ask for a full sync. If so, that counts as a repair. */
bool fitness_begin_repair(void);
/* With another master, a repair need not wait. */
void fitness_forget_repairs(void);
/* The data has been replaced, or has become the master's. */
void fitness_restore(void);

uint64_t fitness_failure_count(void);
void fitness_reset_stats(void);
