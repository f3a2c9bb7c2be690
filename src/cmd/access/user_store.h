/* Where the server's users come from and go to, and what a change means for their connections. */
#pragma once

#include "acl/users.h"
#include "config/config.h"

/* The settings. */
extern char *user_store_file;
extern int user_store_grants_channels;
extern const custom_setting user_store_lines;
bool user_store_apply_requirepass(buf *problem);

/* Takes the users of the config or of the ACL file. False, with the cause logged. */
bool user_store_start(void);

/* Creates or changes a user, as user_apply does. */
bool user_store_set(slice name, const slice *rules, size_t count, rule_error *error);
void user_store_delete(acl_user *user);

/* False, with the cause in `problem` and nothing changed. */
bool user_store_load_file(buf *problem);
bool user_store_save_file(buf *problem);
