/* What COMMAND DOCS tells of each command. Arguments are written so, with one space between them:
 *
 *     name  name:k  name:i  name:d  name:p  name:t    a string, key, integer, double, pattern or Unix time
 *     WORD  '~'                                       that very word
 *     name<a|b>  name(a b)                            one of these; all of these
 *     WORD=a                                          the word, and then the argument
 *     a+  WORD=a*                                     it may be repeated; with its word each time
 *     [a]                                             it may be left out */
#pragma once

#include "base/compiler.h"

/* A subcommand needs one only for its arguments: its summary is its line of HELP. One with no name starts
 * a group, which its summary names. */
typedef struct {
    const char *name, *summary, *arguments;
} manual_entry;

/* It ends with {0}. */
extern const manual_entry command_manual[];
