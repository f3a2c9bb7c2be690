#include "client/slowlog.h"

#include "base/clock.h"
#include "base/mem.h"
#include "config/config.h"

enum { MAX_WORDS = 32, MAX_WORD_BYTES = 128 };

static chain entries; /* oldest first */
static size_t length;

static void drop_oldest(void) {
    slowlog_entry *entry = container_of(chain_pop(&entries), slowlog_entry, link);
    mem_free(entry->argv);
    mem_free(entry->address);
    mem_free(entry->client_name);
    mem_free(entry);
    length--;
}

static void drop_surplus(void) {
    while (length > (uint64_t)settings.slowlog_max_len) drop_oldest();
}

static bool apply_max_len(buf *problem) {
    (void)problem;
    drop_surplus();
    return true;
}

void slowlog_setup(void) { config_on_change("slowlog-max-len", apply_max_len); }

static slice *shortened_words(const slice *argv, size_t argc, size_t count) {
    buf texts[MAX_WORDS] = {0};
    slice words[MAX_WORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        slice word = argv[i];
        if (i == count - 1 && count < argc) {
            buf_printf(&texts[i], "... (%zu more arguments)", argc - i);
        } else {
            buf_add(&texts[i], word.ptr, min_size(word.len, MAX_WORD_BYTES));
            if (word.len > MAX_WORD_BYTES) buf_printf(&texts[i], "... (%zu more bytes)", word.len - MAX_WORD_BYTES);
        }
        words[i] = buf_slice(&texts[i]);
    }
    slice *kept = slices_dup(words, count);
    for (size_t i = 0; i < count; i++) buf_free(&texts[i]);
    return kept;
}

void slowlog_add(const client *source, const slice *argv, size_t argc, int64_t duration_us) {
    static uint64_t next_id;
    buf address = {0};
    client_format_address(source, &address);
    slowlog_entry *entry = mem_alloc(sizeof *entry);
    *entry = (slowlog_entry){.id = next_id++,
                             .at_seconds = clock_now() / 1000,
                             .duration_us = duration_us,
                             .argc = min_size(argc, MAX_WORDS),
                             .address = slice_dup(buf_slice(&address)),
                             .client_name = mem_strdup(source->name ? source->name : "")};
    entry->argv = shortened_words(argv, argc, entry->argc);
    buf_free(&address);
    chain_append(&entries, &entry->link);
    length++;
    drop_surplus();
}

size_t slowlog_length(void) { return length; }

const slowlog_entry *slowlog_next(const slowlog_entry *newer) {
    chain *link = newer ? newer->link.prev : entries.prev;
    return !link || link == &entries ? NULL : container_of(link, slowlog_entry, link);
}

void slowlog_reset(void) {
    while (length) drop_oldest();
}
