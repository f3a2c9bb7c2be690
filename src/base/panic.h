/* Stopping on our own mistakes. Bad outside bytes get an error instead, never a panic. */
#pragma once

#include "base/compiler.h"

/* Checked in every build. */
#define require(condition) (likely(condition) ? (void)0 : panic_assertion(#condition, __FILE__, __LINE__))

_Noreturn void panic(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void panic_assertion(const char *condition, const char *file, int line);

/* `report` writes the crash report and ends the process. Without one, a panic logs its cause and aborts. */
void panic_set_reporter(void (*report)(const char *cause));
