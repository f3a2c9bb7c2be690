#include "exec/info_fields.h"

#include <inttypes.h>
#include <sys/resource.h>

void info_number(buf *out, const char *name, uint64_t value) { buf_printf(out, "%s:%" PRIu64 "\r\n", name, value); }
void info_fraction(buf *out, const char *name, double value) { buf_printf(out, "%s:%.2f\r\n", name, value); }

void info_text(buf *out, const char *name, slice text) {
    buf_printf(out, "%s:", name);
    for (size_t i = 0; i < text.len; i++)
        buf_add_char(out, text.ptr[i] == '\r' || text.ptr[i] == '\n' ? (char)' ' : text.ptr[i]);
    buf_add_text(out, "\r\n");
}

void info_size(buf *out, const char *name, uint64_t bytes) {
    info_number(out, name, bytes);
    const char *unit = "BKMGTPE";
    double amount = (double)bytes;
    for (; amount >= 1024; unit++) amount /= 1024;
    buf_printf(out, "%s_human:%.*f%c\r\n", name, *unit == 'B' ? 0 : 2, amount, *unit);
}

void info_cpu_times(buf *out, int whose, const char *suffix) {
    struct rusage usage;
    getrusage(whose, &usage);
    buf_printf(out, "used_cpu_sys%s:%ld.%06ld\r\n", suffix, (long)usage.ru_stime.tv_sec, (long)usage.ru_stime.tv_usec);
    buf_printf(out, "used_cpu_user%s:%ld.%06ld\r\n", suffix, (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec);
}
