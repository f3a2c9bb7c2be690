/* Expiry times, as the commands that take one share them. */
#pragma once

#include "exec/call.h"

typedef enum { IN_SECONDS, IN_MILLISECONDS, AT_SECONDS, AT_MILLISECONDS } expiry_form;

/* Whether the words from `at` on are EX, PX, EXAT or PXAT and an operand. */
bool expiry_option_named(const call *c, size_t at, expiry_form *form);
/* Parses an argument into Unix ms. */
bool arg_expiry(call *c, size_t at, expiry_form form, bool must_be_positive, int64_t *when);

/* Adds the effect that gives `key` this expiry. Times always leave as absolute ones. */
void expiry_describe(const database *db, slice key, int64_t when);
/* Sets the expiry, or deletes the key if that time is past, with its event and effect. */
void expiry_apply(call *c, object *o, slice key, int64_t when);
/* Removes the expiry with its event. Returns false if there was none. */
bool expiry_remove(call *c, object *o, slice key);
