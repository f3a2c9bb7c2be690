# Plays .cases files. tests/cases/README.md describes the format.

namespace eval cases {
    variable master
    variable replica
    variable connections ;# "server name" -> client

    proc play_file {path} {
        foreach block [lrange [split [regsub -all -line {^==} [read_file $path] \0] \0] 1 end] {
            set lines [lassign [split $block \n] title]
            test [string trim $title] {play $lines}
        }
    }

    proc play {lines} {
        variable master
        variable replica ""
        variable connections {}
        set flags [lmap line [lsearch -all -inline $lines @*] {notation::words [string range $line 1 end]}]
        set master [start_server {*}[concat {*}$flags]]
        set sent ""
        set checked 0
        foreach line $lines next [lrange $lines 1 end] {
            if {[string index $line 0] in {"" # @}} continue
            if {[string index $line 0] eq "!"} {
                act {*}[notation::words [string range $line 1 end]]
                continue
            }
            if {![regexp {^([a-z]*)([>&%<])(?: (.*))?$} $line - name mark rest]} {fail "bad line: $line"}
            if {$mark eq "<"} {
                check [connection $name] $sent $rest
                incr checked
                continue
            }
            set sent $rest
            if {$mark eq ">" && ![string match $name<* $next]} {fail "$sent\nhas no reply on the next line"}
            if {$mark eq "%"} {
                [connection $name] write [notation::unquote $rest]
            } else {
                [connection $name] send {*}[notation::words $rest]
            }
        }
        if {!$checked} {fail "the case checks no reply"}
    }

    proc check {client sent want} {
        try {set got [$client read_tree]} trap ASSERTION problem {fail "[abridge $sent 200]\n$problem"}
        if {$::options(later-fields) && [regexp -nocase {^XINFO (GROUPS|CONSUMERS) } $sent]} {
            set got [without_later_fields $got]
        }
        if {![notation::matches [notation::parse $want] $got]} {mismatch $want [notation::show $got] [abridge $sent 200]}
    }

    proc without_later_fields {reply} {
        lassign $reply kind rows
        if {$kind ne "*"} {return $reply}
        set later [lmap name {entries-read lag inactive} {list $ $name}]
        list * [lmap row $rows {list * [dict remove [lindex $row 1] {*}$later]}]
    }

    proc connection {name} {
        variable master
        variable replica
        variable connections
        set server [expr {$name eq "r" && $replica ne "" ? $replica : $master}]
        if {![dict exists $connections $server $name]} {dict set connections $server $name [$server connect]}
        dict get $connections $server $name
    }

    # Actions leave no connection open, since a case may count the clients.
    proc act {verb {number ""}} {
        variable master
        variable replica
        variable connections
        switch -- $verb {
            sleep {sleep $number}
            blocked {$master wait_blocked $number}
            rewrite {
                $master ask BGREWRITEAOF
                wait_for {[$master field aof_rewrite_scheduled persistence] == 0 &&
                    [$master field aof_rewrite_in_progress persistence] == 0}
            }
            restart - crash {
                if {$verb eq "restart"} {$master stop SAVE} else {$master kill}
                dict unset connections $master
                $master start
            }
            replica {
                $master ask CONFIG SET repl-diskless-sync no
                set replica [start_replica $master -binary $::options(replica)]
            }
            sync {wait_for_sync $master $replica}
            default {fail "unknown action: $verb"}
        }
        $master reconnect
        if {$replica ne ""} {$replica reconnect}
    }
}
