# Runs one .test file, .cases file or test program: worker.tcl FILE SCRATCH OPTIONS. Started by pool.tcl, which reads its events.

set root [file dirname [file dirname [file dirname [file normalize [info script]]]]]
array set options [lindex $argv 2]
foreach part {process pool assert random notation tls client server scope cases programs} {source $root/tests/lib/$part.tcl}
unset part

proc emit {args} {
    puts $::pool::marker[binary encode hex [encoding convertto utf-8 $args]]
    flush stdout
}

apply {{file scratch -} {
    set ::scope::scratch $scratch
    random_seed [file tail $file]
    switch -glob -- $file {
        *.cases {group [list cases::play_file $file]}
        *_test - *_fuzz {group [list run_program $file]}
        default {group [list uplevel #0 [list source -encoding utf-8 $file]]}
    }
}} {*}$argv
emit finished
