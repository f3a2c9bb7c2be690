#include "script/library_set.h"

#include "base/mem.h"

static size_t part;

static slice name_of_library(const void *item) { return ((const library *)item)->name; }
static slice name_of_function(const void *item) { return ((const library_function *)item)->folded_name; }

static void release_set(void *garbage) {
    library_set *set = garbage;
    table_clear(&set->by_name, NULL);
    table_clear(&set->functions, NULL);
    chain_each (link, &set->libraries) library_free(library_in_set(link));
    if (set->function_count) vm_collect(DIALECT_STRICT);
    mem_free(set);
}

void library_set_setup(void) { part = keyspace_define_part(release_set); }

library_set *library_set_of(keyspace *space) {
    if (unlikely(!space->parts[part])) {
        library_set empty = {.by_name = TABLE_OF(name_of_library), .functions = TABLE_OF(name_of_function)};
        space->parts[part] = mem_dup(&empty, sizeof empty);
    }
    return space->parts[part];
}

const library_function *library_set_find_function(const library_set *set, slice name) {
    const library_function *found = table_find(&set->functions, name);
    if (found) return found;
    char small[64], *folded = name.len <= sizeof small ? small : mem_try_realloc(NULL, name.len);
    if (!folded) return NULL;
    for (size_t i = 0; i < name.len; i++) folded[i] = ascii_lower(name.ptr[i]);
    found = table_find(&set->functions, (slice){folded, name.len});
    if (folded != small) mem_free(folded);
    return found;
}

/* Redis lets one library have names that differ in letter case alone. The first of them can be called. */
static void link_library(library_set *set, library *lib, chain *before) {
    chain_append(before, &lib->in_set);
    table_add(&set->by_name, lib);
    chain_each (link, &lib->functions) {
        library_function *function = library_function_of(link);
        if (!table_find(&set->functions, function->folded_name)) table_add(&set->functions, function);
    }
    set->function_count += lib->function_count;
    set->bytes += lib->bytes;
}

static void unlink_library(library_set *set, library *lib) {
    chain_remove(&lib->in_set);
    table_remove(&set->by_name, lib->name);
    chain_each (link, &lib->functions) table_remove(&set->functions, library_function_of(link)->folded_name);
    set->function_count -= lib->function_count;
    set->bytes -= lib->bytes;
}

static void record_step(library_edit *edit, library_step step) {
    edit->steps = mem_realloc_array(edit->steps, edit->step_count + 1, sizeof step);
    edit->steps[edit->step_count++] = step;
}

void library_edit_remove(library_edit *edit, library *lib) {
    record_step(edit, (library_step){lib, .was_before = lib->in_set.next});
    unlink_library(edit->set, lib);
}

void library_edit_remove_all(library_edit *edit) {
    chain_each (link, &edit->set->libraries) library_edit_remove(edit, library_in_set(link));
}

bool library_edit_make_way(library_edit *edit, slice source, buf *problem) {
    buf name = {0};
    bool named = header_read_library(source, &name, problem);
    library *old = named ? library_set_find(edit->set, buf_slice(&name)) : NULL;
    if (old) library_edit_remove(edit, old);
    buf_free(&name);
    return named;
}

static bool check_function_names(const library_set *set, library *lib, buf *problem) {
    chain_each (link, &lib->functions) {
        if (!table_find(&set->functions, library_function_of(link)->folded_name)) continue;
        buf_printf(problem, "ERR Function %s already exists", library_function_of(link)->routine.name);
        return false;
    }
    return true;
}

static library *load_unless_present(const library_edit *edit, slice source, buf *problem) {
    buf name = {0};
    library *lib = NULL;
    if (header_read_library(source, &name, problem)) {
        if (library_set_find(edit->set, buf_slice(&name))) {
            buf_printf(problem, "ERR Library '%s' already exists", buf_text(&name));
        } else {
            lib = library_load(buf_slice(&name), source, edit->origin, problem);
        }
    }
    buf_free(&name);
    return lib;
}

const library *library_edit_add(library_edit *edit, slice source, buf *problem) {
    library *lib = load_unless_present(edit, source, problem);
    if (!lib) return NULL;
    if (!check_function_names(edit->set, lib, problem)) {
        library_free(lib);
        return NULL;
    }
    link_library(edit->set, lib, &edit->set->libraries);
    record_step(edit, (library_step){lib, .added = true});
    return lib;
}

void library_edit_finish(library_edit *edit, bool keep) {
    for (size_t i = edit->step_count; i-- > 0;) {
        const library_step *step = &edit->steps[i];
        if (!keep && step->added) unlink_library(edit->set, step->library);
        if (!keep && !step->added) link_library(edit->set, step->library, step->was_before);
        if (keep != step->added) library_free(step->library);
    }
    if (keep && edit->step_count && edit->set->function_count == 0) vm_collect(DIALECT_STRICT);
    mem_free(edit->steps);
}
