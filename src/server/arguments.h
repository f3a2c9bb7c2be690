#pragma once

#include "base/compiler.h"

/* Acts and exits if the command line asks for something other than a server: --version, --help or --test-memory. */
void arguments_run_other_modes(int argc, char **argv);
/* By --sentinel, or by the program's name. */
bool arguments_ask_for_sentinel(int argc, char **argv);
