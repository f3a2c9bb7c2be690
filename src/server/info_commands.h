/* What INFO tells of the commands that have run. */
#pragma once

#include "base/buf.h"

void info_add_commandstats(buf *out);
void info_add_errorstats(buf *out);
void info_add_latencystats(buf *out);
/* The totals, for the section Stats. */
void info_add_command_totals(buf *out);
