# For tests of the command line, the configuration and the process.

# The rows of a table in data/, as lists of fields.
proc table_rows {name} {
    lmap line [split [string trimright [read_file $::root/tests/server/data/$name] \n] \n] {
        if {[string match #* $line]} continue
        split $line \t
    }
}

proc setting {server name} {lindex [$server CONFIG GET $name] 1}

# Runs the server binary to its end, in a scratch folder. Returns a dict of status, out and err.
proc run_binary {args} {run_program $::options(server) {*}$args}

proc run_program {args} {
    set dir [temp_dir]
    set pipe [open |[list {*}[process::tethered [list env -C $dir timeout -s KILL 20 {*}$args]] >$dir/out 2>$dir/err] w]
    dict create status [process::reap $pipe] out [read_file $dir/out] err [read_file $dir/err]
}

# The output of a start that must fail. With no port, one that wrongly gets further ends as well, with other words.
proc refusal {args} {
    set result [run_binary {*}$args --port 0]
    assert_equal 1 [dict get $result status] $args
    string cat [dict get $result out] [dict get $result err]
}

proc refusal_of_text {text} {
    write_file [set path [temp_dir]/redis.conf] $text
    refusal $path
}

proc client_line {server id} {lindex [regexp -inline -line "^id=$id .*" [$server CLIENT LIST]] 0}
