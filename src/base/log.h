/* The server log, in 5.0's line format. Control characters in a message are escaped, so it is always one line. */
#pragma once

#include "base/compiler.h"

typedef enum { LEVEL_DEBUG, LEVEL_VERBOSE, LEVEL_NOTICE, LEVEL_WARNING } log_level;

void log_set_level(log_level level);
/* "" means stdout. The file is opened for each line, so rotation needs no signal. */
void log_set_file(const char *path);
/* 'M' master, 'S' replica, 'C' child or starting up. */
void log_set_role(char role);
void log_enable_syslog(const char *ident, int facility);

/* Keeps errno. */
void log_line(log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
#define log_debug(...) log_line(LEVEL_DEBUG, __VA_ARGS__)
#define log_verbose(...) log_line(LEVEL_VERBOSE, __VA_ARGS__)
#define log_notice(...) log_line(LEVEL_NOTICE, __VA_ARGS__)
#define log_warning(...) log_line(LEVEL_WARNING, __VA_ARGS__)

/* Our own text with no prefix and no escaping: the banner, a crash report. */
void log_raw(log_level level, const char *text);

/* A descriptor that appends to the log, or -1, and its release. Both are safe in a signal handler. */
int log_open(void);
void log_close(int fd);
