/* `sentinel` lines are directives, other lines are hellos, and the whole is every server's INFO. Whatever a Sentinel
 * makes of that, it can start again from the file that it writes, and then writes the same. */
#include "base/mem.h"
#include "base/panic.h"
#include "base/words.h"
#include "sentinel/directives.h"
#include "sentinel/hello.h"
#include "sentinel/report.h"
#include "sentinel/watch.h"

enum { MOST_LINES = 4096, LONGEST_INPUT = 4096 };

static name_status look_up(sentinel *s, const char *name, char ip[SOCKET_IP_SIZE]) {
    (void)s;
    if (name[0] != 'h') return NAME_UNKNOWN;
    strcpy(ip, "192.0.2.1");
    return NAME_FOUND;
}

static void announce(sentinel *s, log_level level, const char *name, const char *text) {
    (void)s, (void)level, (void)name, (void)text;
}

static void run_script(sentinel *s, const char *const *argv) { (void)s, (void)argv; }

/* It never runs, so it dials nothing. */
static const sentinel_host host = {.look_up = look_up, .announce = announce, .run_script = run_script};

static sentinel *load(slice text) {
    static word_list words[MOST_LINES];
    static sentinel_line lines[MOST_LINES];
    size_t count = 0, bad;
    while (text.len && count < MOST_LINES) {
        word_list *line = &words[count];
        if (!words_split(line, sentinel_cut(&text, '\n')) || !line->count) continue;
        if (slice_is(line->items[0], "sentinel"))
            lines[count++] = (sentinel_line){line->items + 1, line->count - 1, true};
    }
    sentinel *s = sentinel_new(&host, NULL, 0);
    buf problem = {0};
    bool loaded = sentinel_read_directives(s, lines, count, &bad, &problem);
    require(loaded == (problem.len == 0));
    buf_free(&problem);
    if (!loaded) sentinel_free(s);
    return loaded ? s : NULL;
}

/* One generation of the file: loads it and replaces it with what is written. */
static void reload(buf *file) {
    sentinel *s = load(buf_slice(file));
    require(s);
    file->len = 0;
    sentinel_write_directives(s, file);
    sentinel_free(s);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice text = {size ? (const char *)data : "", min_size(size, LONGEST_INPUT)};
    sentinel *s = load(text);
    if (!s) return 0;
    chain_each (member, &s->shards) instance_take_info(shard_at(member)->master, 1, text);
    for (slice rest = text; rest.len;) sentinel_hear_hello(s, sentinel_cut(&rest, '\n'));
    buf file = {0}, first = {0};
    sentinel_write_directives(s, &file);
    sentinel_free(s);
    reload(&file);
    buf_add_slice(&first, buf_slice(&file));
    reload(&file);
    require(slice_equal(buf_slice(&first), buf_slice(&file)));
    buf_free(&file);
    buf_free(&first);
    return 0;
}
