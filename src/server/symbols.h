/* The names of this program's functions, from its own symbol table, for a crash report. Safe in a signal handler. */
#pragma once

/* NULL if the address is in no function of the program, or that has been stripped of its symbols. */
const char *symbols_name_at(const void *address);
