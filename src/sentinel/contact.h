/* Connections to instances: dialling, sending commands, and matching replies to them. */
#pragma once

#include "sentinel/model.h"

#define HELLO_CHANNEL "__sentinel__:hello"

/* A handler may send, and must not free an instance. */
typedef void answer_handler(instance *from, uint64_t ticket, resp_cursor reply);

contact *contact_new(sentinel *s);
/* The instance stops using its contact, and hears no more from it. */
void contact_leave(instance *i);

/* Dials what is closed and due, and drops what has gone silent. Returns whether the link for commands is new. */
bool contact_maintain(instance *i);
/* Closes both links. They are dialled again at the next tick. */
void contact_drop(contact *c);
/* Whether all of its links are open. */
bool contact_is_connected(const instance *i);
size_t contact_pending(const contact *c);

/* Queues a command under the name that the shard knows it by, and returns its ticket. All that is queued for a link
 * leaves in one piece. `handler` may be NULL. On a closed link it does nothing, and returns 0. */
uint64_t contact_send(instance *to, answer_handler *handler, const char *const *words, size_t count);
#define SEND(to, handler, ...)                                                                                         \
    contact_send(to, handler, (const char *const[]){__VA_ARGS__}, countof(((const char *const[]){__VA_ARGS__})))
/* Whether the connection that carried that command is still there. */
bool contact_still_carries(const contact *c, uint64_t ticket);
void contacts_flush(sentinel *s);

/* A number as a word for SEND, until the end of the block. */
#define DIGITS(number) contact_digits((char[24]){0}, number)
const char *contact_digits(char room[24], int64_t number);
