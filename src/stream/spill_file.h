/* The file that cold payloads go to. It is a cache with no name, so nothing of it outlives the process. It is made in
 * the working directory when it is first needed, and closed when nothing is left in it. */
#pragma once

#include "os/jobs.h"

/* -1 while there is none. It stays as it is for as long as any room is taken. */
extern int spill_fd;
/* Writes go here, so that each comes after the freeing of what lay in its place. */
extern job_lane spill_write_lane;

/* Returns 0 or the errno. */
int spill_take_room(size_t size, uint64_t *place);
/* The bytes stay readable for as long as a child runs. */
void spill_free_room(uint64_t place, size_t size);
/* Returns freed room to the file system. Call it now and then. */
void spill_tidy(void);
