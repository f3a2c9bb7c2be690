#pragma once

/* Acts and exits if the command line asks for something other than a server: --version, --help, --test-memory, or
 * Sentinel, which is refused. */
void arguments_run_other_modes(int argc, char **argv);
