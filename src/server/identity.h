/* Who this process is: its build, its run, how it was started, and the title that `ps` shows. */
#pragma once

#include "base/compiler.h"

/* Call it first. Returns a lasting copy of `argv`, since the title takes the place of the original. */
char **identity_setup(int argc, char **argv);

const char *identity_build_id(void);
const char *identity_run_id(void);
const char *identity_executable(void);
int64_t identity_uptime_seconds(void);

/* Shows `name`, or with NULL the program's own, and the address that the server listens on. */
void identity_set_title(const char *name);

/* Starts the program afresh in this process, as it was started before. */
_Noreturn void identity_execute_again(void);
