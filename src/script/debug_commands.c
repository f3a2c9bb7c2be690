#include "script/debug_commands.h"

#include "base/num.h"
#include "script/errors.h"
#include "script/lib_redis.h"

enum { USUAL_CONTEXT = 5, LEAST_MAXLEN = 60 };

typedef struct {
    debug_state *state;
    debug_output *out;
    lua_State *lua;
    const slice *words;
    size_t count;
} order;

/* Takes the first line off `rest`, without its end. */
static slice take_line(slice *rest) {
    const char *end = memchr(rest->ptr, '\n', rest->len);
    slice line = {rest->ptr, end ? (size_t)(end - rest->ptr) : rest->len};
    *rest = slice_from(*rest, line.len + (end != NULL));
    return line;
}

void debug_set_source(debug_state *state, slice source) {
    while (slice_ends_with(source, SLICE("\n")) || slice_ends_with(source, SLICE("\r"))) source.len--;
    state->source = source;
    for (state->line_count = 0; source.len > 0; state->line_count++) take_line(&source);
}

static size_t find_breakpoint(const debug_state *state, int64_t line) {
    size_t at = 0;
    while (at < state->breakpoint_count && state->breakpoints[at] != line) at++;
    return at;
}

bool debug_has_breakpoint(const debug_state *state, int line) {
    return find_breakpoint(state, line) < state->breakpoint_count;
}

static void show_text(debug_state *state, int line, slice text) {
    buf_printf(&state->out.line, "%s%c%-3d ", line == state->line ? "->" : "  ",
               debug_has_breakpoint(state, line) ? '#' : ' ', line);
    buf_add_slice(&state->out.line, text);
    debug_output_end_line(&state->out);
}

static void show_lines(debug_state *state, int64_t first, int64_t last) {
    slice rest = state->source;
    for (int line = 1; line <= state->line_count && line <= last; line++) {
        slice text = take_line(&rest);
        if (line >= first) show_text(state, line, text);
    }
}

void debug_show_line(debug_state *state, int line) {
    if (line >= 1 && line <= state->line_count) {
        show_lines(state, line, line);
    } else {
        show_text(state, line, SLICE("<out of range source code line>"));
    }
}

/* 0 for a word that is no number. */
static int number_at(const order *o, size_t at, int fallback) {
    int64_t number;
    if (at >= o->count) return fallback;
    return num_parse_i64(o->words[at], &number) ? (int)max_i64(min_i64(number, INT32_MAX), INT32_MIN) : 0;
}

static void list_around(const order *o) {
    int64_t center = number_at(o, 1, 0), context = number_at(o, 2, USUAL_CONTEXT);
    if (center <= 0) center = o->state->line;
    show_lines(o->state, center - context, center + context);
}

static void list_whole(const order *o) { show_lines(o->state, 1, INT32_MAX); }

static void list_breakpoints(debug_state *state) {
    if (state->breakpoint_count == 0) {
        debug_output_say(&state->out, "No breakpoints set. Use 'b <line>' to add one.");
        return;
    }
    debug_output_say(&state->out, "%zu breakpoints set:", state->breakpoint_count);
    for (size_t i = 0; i < state->breakpoint_count; i++) debug_show_line(state, state->breakpoints[i]);
}

/* Each of these two returns what to say, or NULL. */

static const char *add_breakpoint(debug_state *state, int64_t line) {
    if (state->breakpoint_count == MOST_BREAKPOINTS) return "Too many breakpoints set.";
    if (line > state->line_count || debug_has_breakpoint(state, (int)line)) return "Wrong line number.";
    state->breakpoints[state->breakpoint_count++] = (int)line;
    show_lines(state, line - 1, line + 1);
    return NULL;
}

static const char *remove_breakpoint(debug_state *state, int64_t line) {
    if (line == 0) {
        state->breakpoint_count = 0;
        return "All breakpoints removed.";
    }
    size_t at = find_breakpoint(state, line);
    if (at == state->breakpoint_count) return "No breakpoint in the specified line.";
    for (state->breakpoint_count--; at < state->breakpoint_count; at++)
        state->breakpoints[at] = state->breakpoints[at + 1];
    return "Breakpoint removed.";
}

static void change_breakpoints(const order *o) {
    if (o->count == 1) list_breakpoints(o->state);
    for (size_t i = 1; i < o->count; i++) {
        int64_t line;
        if (!num_parse_i64(o->words[i], &line) || line == INT64_MIN) {
            debug_output_say(o->out, "Invalid argument:'%.*s'", SLICE_ARGS(o->words[i]));
            continue;
        }
        const char *remark = line > 0 ? add_breakpoint(o->state, line) : remove_breakpoint(o->state, -line);
        if (remark) debug_output_say(o->out, "%s", remark);
    }
}

/* Ends the line with the value on top of the stack, and pops that. */
static void show_top(const order *o, lua_State *lua, const char *label) {
    buf_add_text(&o->out->line, label);
    debug_output_add_value(o->out, lua, -1);
    debug_output_end_trimmed(o->out);
    lua_pop(lua, 1);
}

static void print_locals(const order *o) {
    lua_Debug frame;
    bool any = false;
    const char *name;
    for (int i = 1; lua_getstack(o->lua, 0, &frame) && (name = lua_getlocal(o->lua, &frame, i)); i++) {
        if (strcmp(name, "(*temporary)") == 0) {
            lua_pop(o->lua, 1);
            continue;
        }
        any = true;
        buf_printf(&o->out->line, "<value> %s", name);
        show_top(o, o->lua, " = ");
    }
    if (!any) debug_output_say(o->out, "No local variables in the current context.");
}

static bool push_variable(lua_State *lua, slice wanted) {
    lua_Debug frame;
    const char *name;
    for (int level = 0; lua_getstack(lua, level, &frame); level++) {
        for (int i = 1; (name = lua_getlocal(lua, &frame, i)); i++) {
            if (slice_equal(wanted, slice_of(name))) return true;
            lua_pop(lua, 1);
        }
    }
    if (!slice_equal(wanted, SLICE("KEYS")) && !slice_equal(wanted, SLICE("ARGV"))) return false;
    vm_push_slice(lua, wanted);
    lua_rawget(lua, LUA_GLOBALSINDEX);
    return true;
}

static void print_variables(const order *o) {
    if (o->count != 2) {
        print_locals(o);
    } else if (push_variable(o->lua, o->words[1])) {
        show_top(o, o->lua, "<value> ");
    } else {
        debug_output_say(o->out, "No such variable.");
    }
}

static void trace(const order *o) {
    lua_Debug frame;
    for (int level = 0; lua_getstack(o->lua, level, &frame); level++) {
        lua_getinfo(o->lua, "Snl", &frame);
        if (strcmp(frame.source, VM_SCRIPT_NAME) != 0) continue;
        debug_output_say(o->out, "%s %s:", level == 0 ? "In" : "From", frame.name ? frame.name : "top level");
        debug_show_line(o->state, frame.currentline);
    }
}

/* Hooks are off inside a hook, so the user's code runs on a thread of its own, where the watchdog can still end it. */
static bool call_aside(const order *o, int arguments, lua_State **thread) {
    *thread = lua_newthread(o->lua);
    lua_insert(o->lua, -arguments - 2);
    luaL_checkstack(*thread, arguments + 1, "too many words");
    lua_xmove(o->lua, *thread, arguments + 1);
    o->state->evaluating = true;
    int status = lua_pcall(*thread, arguments, 1, 0);
    o->state->evaluating = false;
    return status == 0;
}

static bool compile_words(const order *o, const char *before) {
    vm_scratch_clear();
    vm_scratch_add(o->lua, slice_of(before));
    for (size_t i = 1; i < o->count; i++) {
        if (i > 1) vm_scratch_add_char(o->lua, ' ');
        vm_scratch_add(o->lua, o->words[i]);
    }
    return vm_compile(o->lua, buf_slice(&vm.scratch), "@ldb_eval");
}

static int do_nothing(lua_State *lua) {
    (void)lua;
    return 0;
}

static void evaluate(const order *o) {
    /* A failed compilation puts the stopped function back at its last call, or anywhere if it has made none. */
    lua_pushcfunction(o->lua, do_nothing);
    lua_call(o->lua, 0, 0);
    lua_State *holder = o->lua;
    if ((compile_words(o, "return ") || compile_words(o, "")) && call_aside(o, 0, &holder)) {
        show_top(o, holder, "<retval> ");
        return;
    }
    if (lua_istable(holder, -1)) {
        lua_xmove(holder, o->lua, 1);
        holder = o->lua;
        errors_push_text(holder, lua_gettop(holder));
    }
    debug_output_say(o->out, "<error> %s",
                     lua_isstring(holder, -1) ? lua_tostring(holder, -1) : luaL_typename(holder, -1));
}

static void call_redis(const order *o) {
    lua_State *thread;
    luaL_checkstack(o->lua, (int)o->count + 1, "too many words");
    lua_pushcfunction(o->lua, lib_redis_pcall);
    for (size_t i = 1; i < o->count; i++) vm_push_slice(o->lua, o->words[i]);
    o->state->stepping = true;
    call_aside(o, (int)o->count - 1, &thread);
    o->state->stepping = false;
}

static void change_maxlen(const order *o) {
    if (o->count == 2) {
        int wanted = number_at(o, 1, 0);
        o->out->maxlen = wanted == 0 ? 0 : (size_t)max_i64(wanted, LEAST_MAXLEN);
        o->out->needs_hint = false;
    }
    if (o->out->maxlen) {
        debug_output_say(o->out, "<value> replies are truncated at %zu bytes.", o->out->maxlen);
    } else {
        debug_output_say(o->out, "<value> replies are unlimited.");
    }
}

static void step(const order *o) { o->state->stepping = true; }
static void help(const order *o);

static const struct {
    const char *name;
    void (*run)(const order *o);
    debug_outcome outcome;
    size_t least_words;
    const char *arguments, *purpose;
} commands[] = {
    {"step", step, DEBUG_RESUME, 1, "", "Run to the next line."},
    {"next", step, DEBUG_RESUME, 1, "", "The same."},
    {"continue", NULL, DEBUG_RESUME, 1, "", "Run to the next breakpoint."},
    {"abort", NULL, DEBUG_ABORT, 1, "", "End the script. In sync mode its writes stay."},
    {"list", list_around, DEBUG_STAY, 1, "[LINE [N]]",
     "Show the source within N lines of LINE, or of the current one."},
    {"whole", list_whole, DEBUG_STAY, 1, "", "Show all of the source."},
    {"print", print_variables, DEBUG_STAY, 1, "[NAME]", "Show the local variables, or one of them, or KEYS or ARGV."},
    {"break", change_breakpoints, DEBUG_STAY, 1, "[LINE ...]",
     "List breakpoints, or add them. -LINE removes one, and 0 all."},
    {"trace", trace, DEBUG_STAY, 1, "", "Show the calls that led here."},
    {"eval", evaluate, DEBUG_STAY, 1, "CODE", "Run Lua code, which sees no local variables."},
    {"redis", call_redis, DEBUG_STAY, 2, "COMMAND ...", "Run a command, as the script would."},
    {"maxlen", change_maxlen, DEBUG_STAY, 1, "[N]", "Cut values and replies at N bytes; 0 for no limit."},
    {"help", help, DEBUG_STAY, 1, "", "Show this."},
};

static void help(const order *o) {
    debug_output_say(o->out, "Redis Lua debugger help:");
    for (size_t i = 0; i < countof(commands); i++) {
        const char *name = commands[i].name;
        debug_output_say(o->out, "[%c]%-7s %-11s %s", name[0], name + 1, commands[i].arguments, commands[i].purpose);
    }
    debug_output_say(o->out,
                     "In the script, redis.debug(...) shows values, and redis.breakpoint() stops at the next line.");
}

debug_outcome debug_run_command(debug_state *state, lua_State *lua, const slice *words, size_t count) {
    for (size_t i = 0; i < countof(commands); i++) {
        bool is_initial = words[0].len == 1 && ascii_lower(words[0].ptr[0]) == commands[i].name[0];
        if (!(is_initial || slice_is(words[0], commands[i].name)) || count < commands[i].least_words) continue;
        int top = lua_gettop(lua);
        if (commands[i].run) commands[i].run(&(order){state, &state->out, lua, words, count});
        lua_settop(lua, top);
        return commands[i].outcome;
    }
    debug_output_say(&state->out, "<error> Unknown Redis Lua debugger command or wrong number of arguments.");
    return DEBUG_STAY;
}
