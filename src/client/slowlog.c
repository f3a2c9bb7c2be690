#include "client/slowlog.h"

#include "base/clock.h"
#include "base/mem.h"
#include "config/config.h"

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
    size_t longest = (size_t)settings.slowlog_entry_max_string_len;
    slice *words = mem_realloc_array(NULL, count, sizeof *words);
    buf texts = {0};
    for (size_t i = 0; i < count; i++) {
        size_t start = texts.len;
        if (i == count - 1 && count < argc) {
            buf_printf(&texts, "... (%zu more arguments)", argc - i);
        } else {
            buf_add(&texts, argv[i].ptr, min_size(argv[i].len, longest));
            if (argv[i].len > longest) buf_printf(&texts, "... (%zu more bytes)", argv[i].len - longest);
        }
        words[i].len = texts.len - start;
    }
    for (size_t i = 0; i < count; i++) words[i].ptr = i ? words[i - 1].ptr + words[i - 1].len : buf_slice(&texts).ptr;
    slice *kept = slices_dup(words, count);
    buf_free(&texts);
    mem_free(words);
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
                             .argc = min_size(argc, (size_t)settings.slowlog_entry_max_argc),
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
