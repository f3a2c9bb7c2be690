/* Sets of users: the server's own, and those that a file declares. */
#pragma once

#include "acl/user.h"

/* In the order of their names. All zero is empty. */
typedef struct {
    acl_user **items;
    size_t count;
} user_set;

acl_user *users_find(const user_set *set, slice name);
/* The set owns it from then on. Its name must be free. */
void users_add(user_set *set, acl_user *user);
/* Takes it out, and frees it. */
void users_delete(user_set *set, acl_user *user);
void users_free(user_set *set);

/* Adds the user of a declaration: a name and its rules. False with the cause in `problem`. */
bool users_declare(user_set *set, const slice *words, size_t count, const acl_context *context, buf *problem);
/* The same for each line of an ACL file. The cause names the first line that is wrong. */
bool users_declare_file(user_set *set, slice text, const acl_context *context, buf *problem);

/* The server's. The default user is always among them, and never moves. */
extern user_set acl_users;
extern acl_user acl_default_user;
/* These two are in no set: one for what the server does itself or replays, one for the clients of a deleted user. */
extern acl_user acl_superuser, acl_nobody;

/* Whether a connection is the default user without having authenticated. */
static inline bool acl_default_is_open(void) { return acl_default_user.enabled && acl_default_user.needs_no_password; }

/* Makes these, with a default user who needs no password and may do everything. */
void users_setup(void);
/* A user with the default one's name, as it is at first. */
acl_user *users_new_default(void);
