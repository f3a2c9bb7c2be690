/* The state of being busy with a load: -LOADING for clients, and progress in INFO and the log. */
#pragma once

#include "rdb/input.h"
#include "rdb/snapshot.h"

/* `total_bytes` counts all the files that are about to be read. */
void loading_begin(uint64_t total_bytes);
/* Makes reading from `in`, the next of those files, serve the event loop from time to time. */
void loading_follow(rdb_in *in);
/* Returns the seconds that it took. */
double loading_end(void);

/* `keep_alive`, unless NULL, is called each time that a load serves the loop. */
void loading_on_pause(void (*keep_alive)(void));

/* `report` is called each time that a long load logs its progress. */
void loading_on_progress(void (*report)(double percent, double seconds));

/* What loads have met, for the preflight: the Redis that wrote the snapshot or preamble (0 if unknown), a format that
 * 5.0 cannot read, and that the data came from the file which `appendonly` does not choose. */
void loading_note_snapshot(const rdb_summary *summary);
void loading_note_later_format(void);
void loading_note_other_file(void);
int loading_writer_major(void);
bool loading_met_later_format(void);
bool loading_chose_other_file(void);

/* The loading_* lines of INFO persistence, if a load is going on. */
void loading_info(buf *out);
