# Assertions, waiting, and files. The expected value comes first.

set patience_ms $options(patience)

proc abridge {text {limit 600}} {
    if {[string length $text] <= $limit} {return $text}
    return "[string range $text 0 $limit-1]... ([string length $text] bytes)"
}

proc fail {message} {
    for {set depth [info frame]} {$depth > 0} {incr depth -1} {
        set frame [info frame $depth]
        if {![dict exists $frame file] || [string first $::root/tests/lib/ [dict get $frame file]] == 0} continue
        append message "\nat [file tail [dict get $frame file]]:[dict get $frame line]"
        break
    }
    throw ASSERTION $message
}

proc mismatch {want got note} {fail [string trimleft "$note\nwant [abridge $want]\ngot  [abridge $got]"]}

proc assert {condition {note ""}} {
    if {[uplevel 1 [list expr $condition]]} return
    catch {uplevel 1 [list subst -nocommands $condition]} values
    fail [string trimleft "$note\nnot true: $condition\nthat is:  [abridge $values]"]
}

proc assert_equal {want got {note ""}} {
    if {$want ne $got} {mismatch $want $got $note}
}

proc assert_match {glob got {note ""}} {
    if {![string match $glob $got]} {mismatch $glob $got $note}
}

proc assert_range {low high got {note ""}} {
    if {![string is double -strict $got] || $got < $low || $got > $high} {mismatch "$low to $high" $got $note}
}

proc assert_error {glob script} {
    if {[catch {uplevel 1 $script} result] != 1} {mismatch "an error like $glob" $result [string trim $script]}
    assert_match $glob $result [string trim $script]
}

# Lets time pass, and pending output leave. To wait for something, use wait_for.
proc sleep {ms} {
    after $ms {set ::slept 1}
    vwait ::slept
}

# Returns whether the expression came true within `ms`.
proc eventually {condition ms} {
    set deadline [expr {[clock milliseconds] + $ms}]
    while {![uplevel 1 [list expr $condition]]} {
        if {[clock milliseconds] > $deadline} {return 0}
        sleep [expr {min(1 + [incr tries] / 4, 20)}]
    }
    return 1
}

proc wait_for {condition {ms ""}} {
    if {$ms eq ""} {set ms $::patience_ms}
    if {![uplevel 1 [list eventually $condition $ms]]} {fail "timed out waiting for [string trim $condition]"}
}

proc read_file {path} {
    set file [open $path rb]
    try {read $file} finally {close $file}
}

proc write_file {path bytes} {
    set file [open $path wb]
    try {puts -nonewline $file $bytes} finally {close $file}
    return $path
}
