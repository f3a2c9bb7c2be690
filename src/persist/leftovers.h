/* The temporary files that a crash leaves in `dir`. */
#pragma once

/* Removes those that no running server is writing. */
void leftovers_remove(void);
