/* Which writes the reply to a request may show. */
#pragma once

#include "client/mark.h"
#include "db/recent_writes.h"
#include "exec/command.h"

commit_mark shown_mark_of_keys(const command *cmd, const slice *argv, size_t argc);

/* For a command that touches data. */
static inline commit_mark shown_mark(const command *cmd, const slice *argv, size_t argc) {
    if (unlikely(recent_writes_are_kept()) && cmd->reads_only_its_keys) return shown_mark_of_keys(cmd, argv, argc);
    return journal_mark();
}

/* The journal's own mark is the highest there is, so the usual case needs no comparison. */
static inline void shown_mark_raise(commit_mark *mark, const command *cmd, const slice *argv, size_t argc) {
    commit_mark shown = shown_mark(cmd, argv, argc);
    if (likely(!recent_writes_are_kept()) || shown > *mark) *mark = shown;
}
