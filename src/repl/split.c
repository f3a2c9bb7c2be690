#include "repl/split.h"

#include "base/log.h"
#include "resp/encode.h"

enum { ITEMS_PER_PIECE = 64 * 1024 };

/* A command that does the same to each of a list of items. */
typedef struct {
    const char *name;
    size_t head, item; /* in words */
    const char *piece_name;
} list_form;

static const list_form forms[] = {
    {"del", 1, 1, "DEL"},     {"unlink", 1, 1, "UNLINK"}, {"mset", 1, 2, "MSET"},       {"msetnx", 1, 2, "MSET"},
    {"lpush", 2, 1, "LPUSH"}, {"rpush", 2, 1, "RPUSH"},   {"lpushx", 2, 1, "LPUSHX"},   {"rpushx", 2, 1, "RPUSHX"},
    {"sadd", 2, 1, "SADD"},   {"srem", 2, 1, "SREM"},     {"hset", 2, 2, "HSET"},       {"hmset", 2, 2, "HMSET"},
    {"hdel", 2, 1, "HDEL"},   {"zadd", 2, 2, "ZADD"},     {"zrem", 2, 1, "ZREM"},       {"geoadd", 2, 3, "GEOADD"},
    {"pfadd", 2, 1, "PFADD"}, {"xdel", 2, 1, "XDEL"},     {"pfmerge", 2, 1, "PFMERGE"}, {"xack", 3, 1, "XACK"},
};

static const list_form *form_of(slice name) {
    for (size_t i = 0; i < countof(forms); i++) {
        if (slice_is(name, forms[i].name)) return &forms[i];
    }
    return NULL;
}

static bool is_zadd_option(slice word) { return slice_is(word, "nx") || slice_is(word, "xx") || slice_is(word, "ch"); }

static void write_pieces(const request_args *words, const list_form *form, void (*write)(slice bytes)) {
    size_t head = form->head;
    while (strcmp(form->name, "zadd") == 0 && head < words->count && is_zadd_option(words->items[head])) head++;
    buf piece = {0};
    for (size_t at = head, end; at < words->count; at = end) {
        end = min_size(at + ITEMS_PER_PIECE * form->item, words->count);
        piece.len = 0;
        resp_add_array(&piece, head + end - at);
        resp_add_bulk(&piece, slice_of(form->piece_name));
        for (size_t i = 1; i < head; i++) resp_add_bulk(&piece, words->items[i]);
        for (size_t i = at; i < end; i++) resp_add_bulk(&piece, words->items[i]);
        write(buf_slice(&piece));
    }
    buf_free(&piece);
}

void split_command(slice command, bool in_transaction, void (*write)(slice bytes)) {
    request_args words = {0};
    size_t size;
    request_parse(command, &REQUEST_UNLIMITED, &(request_progress){0}, &words, &size);
    bool too_long = words.count > REQUEST_MAX_ARGS;
    const list_form *form = too_long ? form_of(words.items[0]) : NULL;
    if (too_long && !form) {
        log_warning("A %.*s of %zu words cannot be split. Replicas before Redis 7.0 will need a full sync",
                    SLICE_ARGS(words.items[0]), words.count);
    }
    if (form) {
        if (!in_transaction) write(SLICE("*1\r\n$5\r\nMULTI\r\n"));
        write_pieces(&words, form, write);
        if (!in_transaction) write(SLICE("*1\r\n$4\r\nEXEC\r\n"));
    } else {
        write(command);
    }
    request_args_free(&words);
}
