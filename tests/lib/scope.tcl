# Tests and groups. Each is a scope: the servers, connections and folders made in it end with it.

namespace eval scope {
    variable scratch
    variable stack {} ;# innermost last; each is {servers {...} cleanups {...}}

    proc add {key value} {
        variable stack
        set top [lindex $stack end]
        lset stack end [dict lappend top $key $value]
    }

    # Runs `body` at `level` in a new scope. Returns the outcome and its detail.
    proc run {level body} {
        variable stack
        lappend stack {servers {} cleanups {}}
        set outcome passed
        set problems {}
        try {
            uplevel $level $body
        } trap SKIP reason {
            set outcome skipped
        } on error {message details} {
            lappend problems [explain $message $details]
        } on return {} {}
        foreach cleanup [lreverse [dict get [lindex $stack end] cleanups]] {
            if {[catch {uplevel #0 $cleanup} message details]} {lappend problems [explain $message $details]}
        }
        set stack [lrange $stack 0 end-1]
        foreach server [concat {*}[lmap outer $stack {dict get $outer servers}]] {
            if {[catch {$server check_health} message]} {lappend problems $message}
        }
        if {[llength $problems]} {return [list failed [join $problems \n]]}
        if {$outcome eq "skipped"} {return [list skipped $reason]}
        return {passed {}}
    }

    # An assertion says where it stands. Any other error needs its trace.
    proc explain {message details} {
        if {[dict get $details -errorcode] eq "ASSERTION"} {return $message}
        regsub {\n    \("uplevel" body line (\d+)\)\n    invoked from within\n"uplevel \$level.*} \
            [dict get $details -errorinfo] "\n    (line \\1 of the body)"
    }

    proc selected {name} {
        expr {[regexp -- $::options(only) $name] && ($::options(skip) eq "" || ![regexp -- $::options(skip) $name])}
    }
}

proc test {name body} {
    if {![scope::selected $name]} return
    emit begin $name
    random_seed $name
    set began [clock milliseconds]
    lassign [scope::run #[expr {[info level] - 1}] $body] outcome detail
    emit result $name $outcome [expr {[clock milliseconds] - $began}] $detail
}

# Lets the tests in `body` share what it starts outside them.
proc group {body} {
    lassign [scope::run #[expr {[info level] - 1}] $body] outcome detail
    if {$outcome ne "passed"} {emit result "(outside any test)" $outcome 0 $detail}
}

proc skip {reason} {throw SKIP $reason}

# Runs the command when the current scope ends, whether it passed or not.
proc defer {args} {scope::add cleanups $args}

proc temp_dir {} {
    set path $::scope::scratch/[incr ::scope::folders]
    file mkdir $path
    if {!$::options(keep)} {defer file delete -force $path}
    return $path
}

# The first server of the innermost scope that has one. Starts one if there is none.
proc default_server {} {
    foreach scope [lreverse $::scope::stack] {
        foreach server [dict get $scope servers] {return $server}
    }
    start_server
}

proc r {args} {[default_server] {*}$args}
