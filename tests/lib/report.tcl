# Collects results, prints them, and writes JUnit XML.

namespace eval report {
    variable results {} ;# file -> list of {name outcome milliseconds detail}

    proc label {file} {
        if {[string first $::root/ $file] != 0} {return $file}
        string range $file [string length $::root/] end
    }

    # Escapes what is not printable ASCII, so that a test's bytes cannot upset a terminal or an XML parser.
    proc printable {text} {
        set escapes {}
        foreach char [lsort -unique [regexp -all -inline {[^\n -~]} $text]] {
            lappend escapes $char [format {\x%02x} [scan $char %c]]
        }
        string map $escapes $text
    }

    proc add {file name outcome ms detail} {
        variable results
        lassign [list [printable $name] [printable $detail]] name detail
        dict lappend results $file [list $name $outcome $ms $detail]
        if {$outcome eq "failed"} {
            puts "FAIL [label $file]: $name\n  [string map {\n "\n  "} $detail]"
        } elseif {$outcome eq "skipped"} {
            puts "skip [label $file]: $name ($detail)"
        } elseif {$::options(verbose)} {
            puts "ok   [label $file]: $name ($ms ms)"
        }
    }

    proc count {rows outcome} {llength [lsearch -all -exact -index 1 $rows $outcome]}

    proc seconds {rows} {format %.3f [expr {[tcl::mathop::+ {*}[lmap row $rows {lindex $row 2}]] / 1000.0}]}

    proc file_done {file} {
        variable results
        if {![dict exists $results $file]} return
        set rows [dict get $results $file]
        puts [format "%-60s %4d of %4d in %5.1f s" [label $file] [count $rows passed] [llength $rows] [seconds $rows]]
    }

    # Prints the closing line. Returns the exit status: a run in which nothing passed has failed.
    proc summarize {} {
        variable results
        set rows [concat {*}[dict values $results]]
        foreach outcome {passed failed skipped} {set $outcome [count $rows $outcome]}
        if {$failed} {puts "To repeat a test: tests/run FILE --only NAME --seed $::options(seed)"}
        puts "$passed passed, $failed failed[expr {$skipped ? ", $skipped skipped" : ""}]"
        expr {$failed || !$passed}
    }

    proc xml {text} {string map {& &amp; < &lt; > &gt; \" &quot;} $text}

    proc totals {rows} {
        format {tests="%d" failures="%d" skipped="%d" time="%s"} \
            [llength $rows] [count $rows failed] [count $rows skipped] [seconds $rows]
    }

    proc write_junit {path} {
        variable results
        set out [open $path w]
        chan configure $out -encoding utf-8
        puts $out {<?xml version="1.0" encoding="UTF-8"?>}
        puts $out "<testsuites [totals [concat {*}[dict values $results]]]>"
        dict for {file rows} $results {
            set suite [xml [label $file]]
            puts $out "  <testsuite name=\"$suite\" [totals $rows]>"
            foreach row $rows {
                lassign $row name outcome - detail
                set message "message=\"[xml [lindex [split $detail \n] 0]]\""
                puts -nonewline $out "    <testcase classname=\"$suite\" name=\"[xml $name]\" time=\"[seconds [list $row]]\""
                switch $outcome {
                    passed {puts $out "/>"}
                    skipped {puts $out "><skipped $message/></testcase>"}
                    failed {puts $out "><failure $message>[xml $detail]</failure></testcase>"}
                }
            }
            puts $out "  </testsuite>"
        }
        puts $out "</testsuites>"
        close $out
    }
}
