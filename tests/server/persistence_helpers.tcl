# What the tests of snapshots and append-only files share.

proc wait_for_child {server} {
    wait_for {![regexp {(in_progress|rewrite_scheduled):1} [$server INFO persistence]]}
}

proc rewrite_aof {server} {
    $server BGREWRITEAOF
    wait_for_child $server
}

proc files_of {server} {lsort [glob -nocomplain -tails -directory [$server dir] *]}

# A folder that holds these files, given as names and contents.
proc folder_with {args} {
    set dir [temp_dir]
    foreach {name bytes} $args {
        file mkdir [file dirname $dir/$name]
        write_file $dir/$name $bytes
    }
    return $dir
}

# Starts a server that must refuse its files, and returns its log.
proc refusal {dir args} {
    set server [start_server -dir $dir -wait 0 {*}$args]
    assert_equal 1 [$server wait_exit] [$server log]
    string trimright [$server log]
}

proc last_line {text} {lindex [split $text \n] end}

proc commands {args} {join [lmap command $args {encode_command {*}$command}] ""}

proc without_seals {bytes} {regsub -all {\*2\r\n\$4\r\nECHO\r\n\$\d\d\r\nfrsum1 [^\r]*\r\n} $bytes {}}

proc crc64 {bytes} {
    set crc 0
    binary scan $bytes cu* values
    foreach value $values {
        set crc [expr {$crc ^ $value}]
        for {set bit 0} {$bit < 8} {incr bit} {set crc [expr {$crc >> 1 ^ ($crc & 1 ? 0x95AC9329AC4BC9B5 : 0)}]}
    }
    binary format w $crc
}

# A string of fewer than 64 bytes, in RDB form.
proc rdb_string {text} {string cat [binary format c [string length $text]] $text}

proc rdb_file {records {header REDIS0009}} {string cat $header $records \xff [crc64 $header$records\xff]}

proc dump_payload {value {version 9}} {
    append value [binary format s $version]
    string cat $value [crc64 $value]
}

# Runs the server as one of its check tools. Returns the exit status and the output.
proc check_tool {name input args} {
    set link [temp_dir]/$name
    file link -symbolic $link [file normalize $::options(server)]
    try {
        list 0 [exec $link {*}$args << $input 2>@1]
    } trap CHILDSTATUS {output details} {
        list [lindex [dict get $details -errorcode] 2] $output
    }
}

# Keys of every type, small and large, in two databases.
proc fill_all_types {server} {
    for {set i 0} {$i < 300} {incr i} {
        lappend members member:$i
        lappend numbers [expr {$i * $i * $i * $i * ($i % 2 ? 1 : -1)}]
        lappend pairs [expr {$i / 7.0}] [string repeat x [expr {$i % 90}]]$i
    }
    set replies [$server pipeline [list {SET text hello} {SET number -70000} [list SET long [string repeat abc 30000]] \
        [list SET noise [random_bytes 70000]] {SET {} {}} {SET fleeting v PX 9000000} {PFADD sketch a b c} \
        {RPUSH list a 1 -0 007} [list RPUSH long-list {*}$members {*}$numbers] {SADD set a 1} \
        [list SADD integers {*}$numbers] [list SADD long-set {*}$members] {HSET hash f v n 1} \
        [list HSET long-hash {*}$pairs] {ZADD zset -inf a 0.1 b inf c} [list ZADD long-zset {*}$pairs] \
        {XADD stream 1-1 f v} {XADD stream 2-0 g 7} {XGROUP CREATE stream g 0} {XREADGROUP GROUP g alice STREAMS stream >} \
        {XDEL stream 1-1} {SELECT 9} {SET elsewhere 9} {SELECT 0}]]
    assert_equal {} [lsearch -all -inline $replies -*]
}

# DEBUG DIGEST, and what it leaves out of the data of fill_all_types.
proc fingerprint {server} {
    list [$server DEBUG DIGEST] [$server XPENDING stream g] [expr {[$server TTL fleeting] > 8000}] \
        [lmap key {number set integers hash long-hash zset long-zset} {$server OBJECT ENCODING $key}]
}
