/* The state of being busy with a load: -LOADING for clients, and progress in INFO and the log. */
#pragma once

#include "rdb/input.h"

/* `total_bytes` counts all the files that are about to be read. */
void loading_begin(uint64_t total_bytes);
/* Makes reading from `in`, the next of those files, serve the event loop from time to time. */
void loading_follow(rdb_in *in);
/* Returns the seconds that it took. */
double loading_end(void);

/* `keep_alive`, unless NULL, is called each time that a load serves the loop. */
void loading_on_pause(void (*keep_alive)(void));

/* The loading_* lines of INFO persistence, if a load is going on. */
void loading_info(buf *out);
