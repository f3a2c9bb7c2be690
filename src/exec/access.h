/* What a user's rules say of a request. */
#pragma once

#include "acl/user.h"
#include "exec/command.h"

/* A later one tells more, so it is the one reported when several selectors deny a request. */
typedef enum {
    ACCESS_GRANTED,
    DENIED_COMMAND,
    DENIED_KEY,
    DENIED_CHANNEL,
    DENIED_AUTH,
    DENIED_CERTIFICATE
} denial_reason;

typedef struct {
    denial_reason reason;
    size_t at; /* the word that is the key or the channel */
} denial;

/* The request's arity fits. */
denial access_check(acl_user *user, const command *cmd, const slice *argv, size_t argc);
/* The command's name, the key or the channel. */
static inline slice access_denied_object(denial d, const command *cmd, const slice *argv) {
    return d.reason == DENIED_COMMAND ? slice_of(cmd->full_name) : argv[d.at];
}
/* For SORT's patterns: whether a selector that allows the request may also read every key. */
bool access_may_read_any_key(acl_user *user, const command *cmd, const slice *argv, size_t argc);
bool access_allows_channel(const acl_user *user, slice channel, bool is_pattern);

/* An acl_catalog of the registered commands, by their original names. */
acl_name_kind access_catalog(slice name);
/* A subcommand is also in its parent's categories. */
static inline category_set access_categories(const command *cmd) { return cmd->categories | cmd->top->categories; }
