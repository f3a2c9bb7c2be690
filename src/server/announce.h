/* The log lines of a start. Test harnesses and launchers wait for these exact words. */
#pragma once

#include "base/compiler.h"

void announce_starting(bool has_arguments);
/* The banner, or its one-line form. */
void announce_running(void);
void announce_ready(void);
