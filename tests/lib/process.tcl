# Child processes that cannot outlive the process that started them.

# An allocation that fails is no fault: the caller is told.
set sanitizer_report {(ERROR|WARNING): \w+Sanitizer(?! failed to allocate)|: runtime error: }

namespace eval process {
    # The words that run `command` in a process group of its own, to be killed by the kernel when we die.
    proc tethered {command} {list setpriv --pdeathsig KILL setsid {*}$command}

    # A negative `pid` names a process group.
    proc signal {name pid} {catch {exec sh -c "kill -s $name -- $pid"}}

    # A child that has exited stays a zombie until `reap`, so its id cannot have been reused.
    proc running {pid} {
        if {[catch {open /proc/$pid/stat} file]} {return 0}
        catch {read $file} stat
        close $file
        regexp {\) [^ZX] [^)]*$} $stat
    }

    # Waits for the command behind `pipe`. Returns its exit status, or the name of the signal that ended it.
    proc reap {pipe} {
        chan configure $pipe -blocking 1
        try {
            close $pipe
            return 0
        } trap CHILDSTATUS {- details} - trap CHILDKILLED {- details} {
            return [lindex [dict get $details -errorcode] 2]
        }
    }
}
