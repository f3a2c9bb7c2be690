/* Modules, as the layers below them see them. */
#pragma once

#include "exec/call.h"

typedef struct {
    /* A request's words as the filters leave them, to be freed with mem_free. NULL if there is no filter. */
    slice *(*filter)(const slice *argv, size_t *argc);
    /* The events of journal_keep_events: each is noted, and once the journal is free again, all are delivered. */
    void (*note_event)(database *db, slice key, event_class class, const char *event);
    void (*deliver_events)(void);
    /* As MODULE LIST does. */
    void (*reply_list)(reply *r);
} extension;

/* NULL until a module is loaded. */
extern const extension *exec_extension;
