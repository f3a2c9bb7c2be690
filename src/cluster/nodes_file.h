/* nodes.conf on disk. It is locked as stock servers lock it, so that no two nodes can share it. */
#pragma once

#include "cluster/core/view.h"

/* Locks the file, making it if need be, and fills the view from it. False, with the cause logged, stops the start. */
bool nodes_file_load(cluster *c);
/* Returns 0 once the view is on the disk, or the errno. */
int nodes_file_save(cluster *c);
/* The same in two steps, for a node that must not go on making promises if it cannot keep them. After the first, only a
 * power cut can bring the previous file back, whole. The second does nothing if there is nothing to do. */
void nodes_file_write_or_exit(cluster *c);
void nodes_file_sync_or_exit(void);
/* Stands in for the first step where one slot is all that has changed, and waits for no disk. After false, the whole
 * view must be written. */
bool nodes_file_amend(const cluster *c, unsigned slot);
bool nodes_file_is_amended(void);
void nodes_file_close(void);
