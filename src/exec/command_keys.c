#include "exec/command_keys.h"

#include "base/num.h"

void key_spec_visit(const key_spec *spec, const slice *argv, size_t argc, key_visitor *visitor) {
    int64_t words = (int64_t)argc, first = spec->start, last = spec->last < 0 ? words + spec->last : spec->last;
    if (spec->counted) {
        int64_t count;
        if (first >= words || !num_parse_i64(argv[first++], &count)) return;
        if (count < 0 || count > (words - first) / spec->step) return;
        last = first + count * spec->step - 1;
    }
    for (int64_t at = first; at <= last && at < words; at += spec->step) key_visit(visitor, (size_t)at, spec->access);
}
