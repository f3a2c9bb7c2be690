#include "exec/access_log.h"

#include "base/clock.h"
#include "base/mem.h"
#include "exec/client_line.h"
#include "exec/exec.h"

enum { REPEAT_MS = 60000, ENTRIES_SEARCHED = 10, LONGEST_NAME = 1024 };

int64_t access_log_max_len;
uint64_t access_denials[DENIED_CERTIFICATE + 1];

static chain entries;
static size_t count;

const chain *access_log_entries(void) { return &entries; }
size_t access_log_count(void) { return count; }

void access_log_trim(size_t most) {
    for (; count > most; count--) {
        access_log_entry *e = container_of(chain_pop(&entries), access_log_entry, link);
        buf_free(&e->object);
        buf_free(&e->user_name);
        buf_free(&e->client_line);
        mem_free(e);
    }
}

static access_log_entry *take_earlier(denial_reason reason, const char *context, slice object, slice user_name) {
    chain *link = &entries;
    for (size_t left = min_size(count, ENTRIES_SEARCHED); left > 0; left--) {
        link = link->prev;
        access_log_entry *e = container_of(link, access_log_entry, link);
        if (e->reason == reason && strcmp(e->context, context) == 0 && clock_now() - e->updated_at <= REPEAT_MS &&
            slice_equal(buf_slice(&e->object), object) && slice_equal(buf_slice(&e->user_name), user_name)) {
            chain_remove(link);
            return e;
        }
    }
    return NULL;
}

static const char *context_of(const client *c) {
    if (c->flags & CLIENT_SCRIPT) return "lua";
    return c->flags & CLIENT_IN_MULTI ? "multi" : "toplevel";
}

void access_log_add(const client *c, denial_reason reason, slice object, slice user_name) {
    static uint64_t next_id;
    access_denials[reason]++;
    object.len = min_size(object.len, LONGEST_NAME);
    user_name.len = min_size(user_name.len, LONGEST_NAME);
    access_log_entry *e = take_earlier(reason, context_of(c), object, user_name);
    if (!e) {
        e = mem_alloc(sizeof *e);
        *e = (access_log_entry){.id = next_id++, .created_at = clock_now(), .reason = reason, .context = context_of(c)};
        buf_add_slice(&e->object, object);
        buf_add_slice(&e->user_name, user_name);
        count++;
    }
    e->count++;
    e->updated_at = clock_now();
    e->client_line.len = 0;
    const client *connection = !c->transport && exec_current() ? exec_current()->client : c;
    if (connection->transport) client_line_add(&e->client_line, connection);
    chain_append(&entries, &e->link);
    access_log_trim((size_t)access_log_max_len);
}
