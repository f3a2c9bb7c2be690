/* The libraries of a keyspace. A load fills those of its side keyspace, so they go live with its keys or not at all. */
#pragma once

#include "db/keyspace.h"
#include "ds/table.h"
#include "script/library.h"

typedef struct {
    chain libraries; /* oldest first */
    table by_name, functions;
    size_t function_count, bytes;
} library_set;

void library_set_setup(void);
library_set *library_set_of(keyspace *space);
static inline library_set *library_set_live(void) { return library_set_of(&live_keyspace); }
static inline library *library_in_set(chain *link) { return container_of(link, library, in_set); }

static inline library *library_set_find(const library_set *set, slice name) { return table_find(&set->by_name, name); }
/* `name` in any letter case. */
const library_function *library_set_find_function(const library_set *set, slice name);

/* Changes that are made all or not at all. Start from {set}, and end with library_edit_finish. */
typedef struct {
    library *library;
    bool added; /* or else removed */
    chain *was_before;
} library_step;

typedef struct {
    library_set *set;
    library_origin origin;
    library_step *steps;
    size_t step_count;
} library_edit;

void library_edit_remove(library_edit *edit, library *lib);
void library_edit_remove_all(library_edit *edit);
/* Each returns NULL or false with the whole error reply in `problem`. The first removes the library that has the name
 * in this source's header, if there is one. */
bool library_edit_make_way(library_edit *edit, slice source, buf *problem);
const library *library_edit_add(library_edit *edit, slice source, buf *problem);

void library_edit_finish(library_edit *edit, bool keep);
