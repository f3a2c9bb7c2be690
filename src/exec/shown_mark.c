#include "exec/shown_mark.h"

typedef struct {
    key_visitor visitor;
    const slice *argv;
    commit_mark latest;
} search;

static void consider(key_visitor *visitor, size_t at, unsigned access) {
    (void)access;
    search *s = container_of(visitor, search, visitor);
    commit_mark mark = recent_writes_mark(s->argv[at]);
    if (mark > s->latest) s->latest = mark;
}

commit_mark shown_mark_of_keys(const command *cmd, const slice *argv, size_t argc) {
    search s = {{consider}, argv, 0};
    if (journal_mark() > mark_safe) command_visit_keys(cmd, argv, argc, &s.visitor);
    return s.latest;
}
