/* Commands of more words than Redis 5.0 and 6.2 take, which a later master may send. */
#pragma once

#include "resp/request.h"

/* No shorter command can have too many words. */
enum { SPLIT_LEAST_SIZE = REQUEST_MAX_ARGS * (sizeof "$0\r\n\r\n" - 1) };

/* Gives `write` the command, or several that add up to it: as one transaction, unless they are `in_transaction`. */
void split_command(slice command, bool in_transaction, void (*write)(slice bytes));
