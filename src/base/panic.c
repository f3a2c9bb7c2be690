#include "base/panic.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"

static void (*reporter)(const char *cause);

void panic_set_reporter(void (*report)(const char *cause)) { reporter = report; }

void panic(const char *format, ...) {
    char cause[512];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    if (reporter) reporter(cause);
    log_warning("%s", cause);
    abort();
}

void panic_assertion(const char *condition, const char *file, int line) {
    panic("=== ASSERTION FAILED === %s:%d '%s' is not true", file, line, condition);
}
