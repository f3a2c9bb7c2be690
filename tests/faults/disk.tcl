# Servers on a simulated disk; disk_shim.c describes it.

source $::root/tests/faults/shims.tcl
set disk_shim [build_shim disk_shim]

# The options of start_server for a disk whose notes are in the folder `disk`, and whose operation `at` has the fault.
proc on_disk {disk {fault ""} {at 0}} {
    preloading $::disk_shim DISK_SHIM_DIR $disk DISK_SHIM_FAULT $fault DISK_SHIM_AT $at
}

proc break_disk {disk operations} {write_file $disk/failing $operations}
proc stall_disk {disk operations} {write_file $disk/stalling $operations}
proc mend_disk {disk} {file delete $disk/failing $disk/stalling}

# Kills the server, and leaves in its folder what a power cut might: each file up to its last sync, and if `torn` a
# random part of the rest. The names are those of the folder's last sync, or with `late_names` the present ones.
proc cut_power {server disk {late_names 0} {torn 0}} {
    $server kill
    set dir [$server dir]
    foreach line [split [string trim [read_file $disk/journal]] \n] {
        if {[lindex $line 0] eq "size"} {
            set synced([lindex $line 1]) [lindex $line 2]
        } else {
            set sources [concat {*}[lmap {inode name} [lrange $line 1 end] {list $disk/$inode $name}]]
        }
    }
    set present [glob -nocomplain -types f $dir/*]
    if {$late_names} {set sources [concat {*}[lmap path $present {list $path [file tail $path]}]]}
    set survivors {}
    foreach {path name} $sources {
        file stat $path status
        set size [expr {[info exists synced($status(ino))] ? min($synced($status(ino)), $status(size)) : 0}]
        if {$torn} {set size [random_int $size $status(size)]}
        dict set survivors $name [string range [read_file $path] 0 $size-1]
    }
    file delete {*}$present {*}[glob $disk/*]
    dict for {name bytes} $survivors {write_file $dir/$name $bytes}
}
