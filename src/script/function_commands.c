/* FCALL and FUNCTION. */
#include "base/glob.h"
#include "base/num.h"
#include "exec/admit.h"
#include "script/commands.h"
#include "script/library_notes.h"
#include "script/run.h"

static unsigned flags_of_function(const slice *argv, size_t argc, unsigned flags) {
    (void)argc;
    const library_function *function = library_set_find_function(library_set_live(), argv[1]);
    return function ? run_flags_as_declared(function->routine.flags, flags) : flags;
}

static void fcall_command(call *c) {
    if (!run_is_allowed(c)) return;
    const library_function *function = library_set_find_function(library_set_live(), c->argv[1]);
    int64_t key_count;
    if (!function) {
        call_fail(c, "ERR Function not found");
    } else if (arg_int_or(c, 2, &key_count, "ERR Bad number of keys provided") && run_check_key_count(c, key_count)) {
        run_routine(c, &function->routine, (size_t)key_count);
    }
}

static library_edit begin_edit(const call *c) {
    return (library_edit){.set = library_set_live(), .origin = call_is_replay(c) ? LOAD_REPLAYED : LOAD_FOR_CLIENT};
}

static void keep_edit(call *c, library_edit *edit) {
    library_notes_record(c->db, edit);
    library_edit_finish(edit, true);
}

/* What a log's author had loaded must not be passed over, or the next save would drop it. */
static void undo_edit(call *c, library_edit *edit, buf *problem) {
    library_edit_finish(edit, false);
    if (call_is_replay(c)) {
        call_failf(c, "ERR Unsupported function library: %s", buf_text(problem));
        buf_free(problem);
    } else {
        script_reply_problem(c, problem);
    }
}

static void function_load(call *c) {
    if (!run_is_allowed(c)) return;
    size_t at = 2;
    while (at < c->argc - 1 && arg_is(c, at, "replace")) at++;
    if (at < c->argc - 1) {
        call_failf(c, "ERR Unknown option given: %.*s", SLICE_ARGS(c->argv[at]));
        return;
    }
    buf problem = {0};
    library_edit edit = begin_edit(c);
    bool way_is_clear = at == 2 || library_edit_make_way(&edit, c->argv[at], &problem);
    const library *added = way_is_clear ? library_edit_add(&edit, c->argv[at], &problem) : NULL;
    if (added) {
        reply_bulk(c->reply, added->name);
        keep_edit(c, &edit);
    } else {
        undo_edit(c, &edit, &problem);
    }
}

static void function_delete(call *c) {
    if (!run_is_allowed(c)) return;
    library_edit edit = begin_edit(c);
    library *lib = library_set_find(edit.set, c->argv[2]);
    if (!lib) {
        call_fail(c, "ERR Library not found");
        return;
    }
    library_edit_remove(&edit, lib);
    keep_edit(c, &edit);
    reply_ok(c->reply);
}

static bool check_most_words(call *c, size_t most) {
    return c->argc <= most ||
           call_failf(c, "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try FUNCTION HELP.",
                      SLICE_ARGS(c->argv[1]));
}

static void function_flush(call *c) {
    if (!run_is_allowed(c) || !check_most_words(c, 3)) return;
    if (c->argc == 3 && !arg_is(c, 2, "sync") && !arg_is(c, 2, "async")) {
        call_fail(c, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
        return;
    }
    library_edit edit = begin_edit(c);
    library_edit_remove_all(&edit);
    keep_edit(c, &edit);
    reply_ok(c->reply);
}

static void function_dump(call *c) {
    buf payload = library_payload_of(library_set_live());
    reply_bulk(c->reply, buf_slice(&payload));
    buf_free(&payload);
}

static bool check_name_is_free(library_edit *edit, slice source, buf *problem) {
    buf name = {0};
    bool named = header_read_library(source, &name, problem);
    bool taken = named && library_set_find(edit->set, buf_slice(&name));
    if (taken) buf_printf(problem, "ERR Library %s already exists", buf_text(&name));
    buf_free(&name);
    return named && !taken;
}

static bool add_library(library_edit *edit, slice source, buf *problem) {
    return library_edit_add(edit, source, problem) != NULL;
}

static void function_restore(call *c) {
    if (!run_is_allowed(c) || !check_most_words(c, 4)) return;
    bool flushes = arg_is(c, 3, "flush"), replaces = arg_is(c, 3, "replace");
    if (c->argc == 4 && !flushes && !replaces && !arg_is(c, 3, "append")) {
        call_fail(c, "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.");
        return;
    }
    buf problem = {0};
    library_edit edit = begin_edit(c);
    if (flushes) library_edit_remove_all(&edit);
    /* All old libraries go before any new one comes, since a function may have moved from one to another. */
    if (library_payload_each(c->argv[2], replaces ? library_edit_make_way : check_name_is_free, &edit, &problem) &&
        library_payload_each(c->argv[2], add_library, &edit, &problem)) {
        keep_edit(c, &edit);
        reply_ok(c->reply);
    } else {
        undo_edit(c, &edit, &problem);
    }
}

static void reply_function(reply *r, const library_function *function) {
    reply_map(r, 3);
    reply_text(r, "name");
    reply_text(r, function->routine.name);
    reply_text(r, "description");
    if (function->description.ptr) {
        reply_bulk(r, function->description);
    } else {
        reply_null(r);
    }
    reply_text(r, "flags");
    reply_set(r, (size_t)__builtin_popcount(function->routine.flags));
    for (unsigned i = 0; i < SCRIPT_FLAG_COUNT; i++) {
        if (function->routine.flags & 1U << i) reply_status(r, slice_of(script_flag_names[i]));
    }
}

static void reply_library(reply *r, library *lib, bool with_code) {
    reply_map(r, 3 + (size_t)with_code);
    reply_text(r, "library_name");
    reply_bulk(r, lib->name);
    reply_text(r, "engine");
    reply_text(r, "LUA");
    reply_text(r, "functions");
    reply_array(r, lib->function_count);
    chain_each (link, &lib->functions) reply_function(r, library_function_of(link));
    if (!with_code) return;
    reply_text(r, "library_code");
    reply_bulk(r, lib->source);
}

static bool parse_list_options(call *c, bool *with_code, const slice **pattern) {
    for (size_t at = 2; at < c->argc; at++) {
        if (!*with_code && arg_is(c, at, "withcode")) {
            *with_code = true;
        } else if (!*pattern && arg_is(c, at, "libraryname")) {
            if (++at == c->argc) return call_fail(c, "ERR library name argument was not given");
            *pattern = &c->argv[at];
        } else {
            return call_failf(c, "ERR Unknown argument %.*s", SLICE_ARGS(c->argv[at]));
        }
    }
    return true;
}

static void function_list(call *c) {
    bool with_code = false;
    const slice *pattern = NULL;
    if (!parse_list_options(c, &with_code, &pattern)) return;
    size_t count = 0;
    reply_opening opening = reply_open(c->reply, SHAPE_ARRAY, 1);
    chain_each (link, &library_set_live()->libraries) {
        if (pattern && !glob_match_any_case(*pattern, library_in_set(link)->name)) continue;
        reply_library(c->reply, library_in_set(link), with_code);
        count++;
    }
    reply_close(c->reply, opening, count);
}

static void reply_running(reply *r, const run_status *status) {
    if (!status->caller) {
        reply_null(r);
        return;
    }
    reply_map(r, 3);
    reply_text(r, "name");
    reply_text(r, status->routine->name);
    reply_text(r, "command");
    reply_array(r, status->caller->argc);
    for (size_t i = 0; i < status->caller->argc; i++) reply_bulk(r, status->caller->argv[i]);
    reply_text(r, "duration_ms");
    reply_int(r, status->elapsed_ms);
}

static void function_stats(call *c) {
    run_status status = run_look();
    if (status.caller && !status.routine->in_library && admit_refuse_if_busy(c)) return;
    const library_set *set = library_set_live();
    reply *r = c->reply;
    reply_map(r, 2);
    reply_text(r, "running_script");
    reply_running(r, &status);
    reply_text(r, "engines");
    reply_map(r, 1);
    reply_text(r, "LUA");
    reply_map(r, 2);
    reply_text(r, "libraries_count");
    reply_int(r, (int64_t)table_count(&set->by_name));
    reply_text(r, "functions_count");
    reply_int(r, (int64_t)set->function_count);
}

static void function_kill(call *c) { run_kill(c, true); }

static void function_other(call *c) {
    call_failf(c, "ERR unknown subcommand '%.*s'. Try FUNCTION HELP.", SLICE_ARGS(c->argv[1]));
}

enum { CHANGING = CMD_WRITE | CMD_NOSCRIPT };
static const command_spec subcommands[] = {
    {"load", function_load, -3, CHANGING | CMD_DENYOOM, "7.0.0", "@write @slow @scripting", NO_KEYS,
     .help = "[REPLACE] <code> -- Add a library. Its first line is: #!lua name=NAME"},
    {"delete", function_delete, 3, CHANGING, "7.0.0", "@write @slow @scripting", NO_KEYS,
     .help = "<library> -- Remove a library."},
    {"flush", function_flush, -2, CHANGING, "7.0.0", "@write @slow @scripting", NO_KEYS,
     .help = "[ASYNC|SYNC] -- Remove all libraries."},
    {"list", function_list, -2, CMD_NOSCRIPT, "7.0.0", "@slow @scripting", NO_KEYS,
     .help = "[LIBRARYNAME <pattern>] [WITHCODE] -- Describe the libraries and their functions."},
    {"dump", function_dump, 2, CMD_NOSCRIPT, "7.0.0", "@slow @scripting", NO_KEYS,
     .help = "-- All libraries, as a payload for FUNCTION RESTORE."},
    {"restore", function_restore, -3, CHANGING | CMD_DENYOOM, "7.0.0", "@write @slow @scripting", NO_KEYS,
     .help = "<payload> [FLUSH|APPEND|REPLACE] -- Add all the libraries of a payload, or none."},
    {"stats", function_stats, 2, CMD_NOSCRIPT | CMD_WHILE_BUSY, "7.0.0", "@slow @scripting", NO_KEYS,
     .help = "-- Name the running function, and count the libraries and functions."},
    {"kill", function_kill, 2, CMD_NOSCRIPT | CMD_WHILE_BUSY, "7.0.0", "@slow @scripting", NO_KEYS,
     .help = "-- Stop the running function, unless it has written."},
    {"help", call_reply_help, 2, CMD_LOADING | CMD_STALE, "7.0.0", "@slow @scripting", NO_KEYS},
    {0},
};

const command_spec function_commands[] = {
    {"fcall", fcall_command, -3, CMD_NOSCRIPT | CMD_MAY_REPLICATE, "7.0.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_EXCHANGED)), .declared_flags = flags_of_function},
    {"fcall_ro", fcall_command, -3, CMD_NOSCRIPT | CMD_READONLY, "7.0.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_READ)), .declared_flags = flags_of_function},
    {"function", function_other, -2, 0, "7.0.0", "@slow", NO_KEYS, .subcommands = subcommands},
    {0},
};
