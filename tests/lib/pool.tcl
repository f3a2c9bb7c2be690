# Runs each file in a worker process, several at a time, and hands what the workers say to `report`.
#
# A worker writes one event a line, as `marker` and a list in hexadecimal. Other lines are a test's own output.

namespace eval pool {
    variable marker "\x01event "
    variable workers ;# pipe -> {file, test, finished, watchdog}
    variable ended

    proc run {files scratch} {
        variable workers
        array set workers {}
        foreach file $files {
            while {[array size workers] >= $::options(jobs)} {vwait ::pool::ended}
            launch $file $scratch/[incr count]
        }
        while {[array size workers]} {vwait ::pool::ended}
    }

    proc launch {file scratch} {
        variable workers
        set command [list [info nameofexecutable] $::root/tests/lib/worker.tcl $file $scratch [array get ::options]]
        set pipe [open |[list {*}[process::tethered $command] < /dev/null 2>@1] r]
        chan configure $pipe -blocking 0
        chan event $pipe readable [list pool::listen $pipe]
        set workers($pipe) [dict create file $file test "" finished 0 watchdog "" problem ""]
        rearm $pipe
    }

    proc rearm {pipe} {
        variable workers
        after cancel [dict get $workers($pipe) watchdog]
        dict set workers($pipe) watchdog [after [expr {$::options(timeout) * 1000}] [list pool::give_up $pipe]]
    }

    proc give_up {pipe} {
        variable workers
        dict set workers($pipe) problem "no result after $::options(timeout) s"
        process::signal KILL -[pid $pipe]
        retire $pipe
    }

    proc listen {pipe} {
        variable marker
        while {[gets $pipe line] >= 0} {
            set at [string first $marker $line]
            if {$at != 0} {puts [string range $line 0 [expr {$at < 0 ? "end" : $at - 1}]]}
            if {$at < 0} continue
            set hex [string range $line $at+[string length $marker] end]
            handle $pipe {*}[encoding convertfrom utf-8 [binary decode hex $hex]]
        }
        if {[eof $pipe]} {retire $pipe}
    }

    proc handle {pipe event args} {
        variable workers
        rearm $pipe
        switch $event {
            begin {dict set workers($pipe) test [lindex $args 0]}
            result {
                dict set workers($pipe) test ""
                report::add [dict get $workers($pipe) file] {*}$args
            }
            finished {dict set workers($pipe) finished 1}
        }
    }

    proc retire {pipe} {
        variable workers
        set worker $workers($pipe)
        unset workers($pipe)
        set status [process::reap $pipe]
        dict with worker {
            after cancel $watchdog
            if {!$finished} {
                if {$problem eq ""} {set problem "the worker ended with status $status"}
                if {$test eq ""} {set test "(outside any test)"}
                report::add $file $test failed 0 "$problem; the rest of the file did not run"
            }
            report::file_done $file
        }
        set ::pool::ended 1
    }
}
