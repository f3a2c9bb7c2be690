#include "stream/job_fields.h"

#include <xxhash.h>

#include "base/checked.h"

/* A bare number up to this is seconds, or a delay without its unit: as ms it would be in 1973. */
#define LAST_DOUBTFUL_TIME INT64_C(100000000000)

bool job_parse_duration(slice text, int64_t *ms) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};

    size_t digits = 0;
    while (digits < text.len && text.ptr[digits] >= '0' && text.ptr[digits] <= '9') digits++;
    uint64_t number;
    if (!num_parse_u64((slice){text.ptr, digits}, &number)) return false;
    for (size_t i = 0; i < countof(units); i++) {
        if (slice_is(slice_from(text, digits), units[i].name)) return checked_mul(number, units[i].ms, ms);
    }
    return false;
}

static bool is_time(int64_t number) { return number == 0 || number > LAST_DOUBTFUL_TIME; }

bool job_parse_due(slice text, stream_id id, int64_t *due) {
    *due = 0;
    if (!text.len || num_parse_i64(text, due)) return is_time(*due);
    if (!job_parse_duration(text, due)) return false;
    *due = id.ms < INT64_MAX ? saturating_add((int64_t)id.ms, *due) : INT64_MAX;
    return true;
}

static int64_t due_time_in(stream_item value, stream_id id) {
    int64_t due = value.integer;
    return (value.text.ptr ? job_parse_due(value.text, id, &due) : is_time(due)) ? due : 0;
}

job_marks job_marks_of(const job_terms *terms, const stream_entry *entry) {
    job_marks marks = {0};
    stream_fields f = entry->fields;
    bool seeks_due = terms->due_field.len, seeks_key = terms->order_field.len;
    for (size_t i = 0; i < f.count && (seeks_due || seeks_key); i++) {
        char name_digits[NUM_INT_SIZE], digits[NUM_INT_SIZE];
        slice name = stream_item_text(stream_fields_name(&f), name_digits);
        stream_item value = stream_fields_value(&f);
        if (seeks_due && slice_equal(name, terms->due_field)) {
            marks.due = due_time_in(value, entry->id);
            seeks_due = false;
        }
        if (seeks_key && slice_equal(name, terms->order_field)) {
            slice text = stream_item_text(value, digits);
            marks.key = XXH3_64bits(text.ptr, text.len) | 1;
            seeks_key = false;
        }
    }
    return marks;
}
