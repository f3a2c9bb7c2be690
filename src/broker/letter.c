#include "broker/letter.h"

#include "base/arena.h"

enum { COVER_WORDS = 2 * COVER_FIELDS };

static const char *const cover_names[COVER_FIELDS] = {"_stream",   "_group",      "_id",
                                                      "_consumer", "_deliveries", "_reason"};

/* Whether the name is one of the cover's with any number of further underscores in front. */
static bool resembles_the_cover(slice name) {
    while (slice_starts_with(name, SLICE("__"))) name = slice_from(name, 1);
    for (size_t i = 0; i < COVER_FIELDS; i++) {
        if (slice_equal(name, slice_of(cover_names[i]))) return true;
    }
    return false;
}

/* `__id` gets an underscore as `_id` does, so that it can be taken off again. */
static slice unlike_the_cover(slice name) {
    if (likely(!resembles_the_cover(name))) return name;
    char *longer = arena_alloc(name.len + 1);
    *longer = '_';
    copy_bytes(longer + 1, name.ptr, name.len);
    return (slice){longer, name.len + 1};
}

/* Copies the words to `words`, so that they outlast the cursor. */
static void copy_fields(stream_fields f, slice *words) {
    for (size_t i = 0; i < 2 * f.count; i++) {
        char digits[NUM_INT_SIZE];
        slice text = stream_item_text(i % 2 ? stream_fields_value(&f) : stream_fields_name(&f), digits);
        char *copy = arena_alloc(text.len);
        copy_bytes(copy, text.ptr, text.len);
        words[i] = (slice){copy, text.len};
    }
}

word_span letter_compose(const slice cover[COVER_FIELDS], const stream *source, stream_id id) {
    stream_cursor at = stream_seek(source, id);
    stream_entry entry;
    size_t count = COVER_WORDS + (stream_lookup(&at, id, &entry) ? 2 * entry.fields.count : 0);
    slice *words = arena_array(slice, count);
    for (size_t i = 0; i < COVER_FIELDS; i++) {
        words[2 * i] = slice_of(cover_names[i]);
        words[2 * i + 1] = cover[i];
    }
    if (count > COVER_WORDS) copy_fields(entry.fields, words + COVER_WORDS);
    for (size_t i = COVER_WORDS; i < count; i += 2) words[i] = unlike_the_cover(words[i]);
    return (word_span){words, count};
}

bool letter_open(const stream_entry *entry, slice cover[COVER_FIELDS], word_span *original) {
    if (entry->fields.count < COVER_FIELDS) return false;
    slice *words = arena_array(slice, 2 * entry->fields.count);
    copy_fields(entry->fields, words);
    for (size_t i = 0; i < COVER_FIELDS; i++) {
        if (!slice_equal(words[2 * i], slice_of(cover_names[i]))) return false;
        cover[i] = words[2 * i + 1];
    }
    *original = (word_span){words + COVER_WORDS, 2 * entry->fields.count - COVER_WORDS};
    for (slice *name = original->items; name < original->items + original->count; name += 2) {
        if (slice_starts_with(*name, SLICE("__")) && resembles_the_cover(*name)) *name = slice_from(*name, 1);
    }
    return true;
}
