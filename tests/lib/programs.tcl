# Runs a compiled test that speaks TAP: a cmocka program, or a fuzz target with its corpus.

proc run_program {path} {
    set command [list env -C $::root CMOCKA_MESSAGE_OUTPUT=TAP TMPDIR=[temp_dir] $path]
    if {[regexp {([^/]+)_fuzz$} $path - name]} {
        lappend command {*}[lsort [glob -nocomplain -directory $::root/tests/fuzz/corpus/$name *]]
    }
    set began [clock milliseconds]
    set pipe [open |[list {*}[process::tethered $command] 2>@1] r]
    set output [read $pipe]
    set status [process::reap $pipe]

    set results [regexp -all -inline -line {^(ok|not ok) \d+ (-|# SKIP) (.*)((?:\n# (?!ok -|not ok -).*)*)} $output]
    set failures 0
    foreach {- verdict mark name detail} $results {
        set outcome [expr {$mark ne "-" ? "skipped" : $verdict eq "ok" ? "passed" : "failed"}]
        incr failures [expr {$outcome eq "failed"}]
        if {![scope::selected $name] && $outcome ne "failed"} continue
        emit result $name $outcome [expr {[clock milliseconds] - $began}] [string trim $detail]
        set began [clock milliseconds]
    }
    if {![llength $results] || ($status ne "0" && !$failures) || [regexp $::sanitizer_report $output]} {
        fail "the program ended with status $status:\n[string range $output end-6000 end]"
    }
}
