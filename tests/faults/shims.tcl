# Libraries that stand between a server and the kernel.

proc setting_from_env {name default} {expr {[info exists ::env($name)] ? $::env($name) : $default}}

proc build_shim {name} {
    set shim [temp_dir]/$name.so
    exec {*}[setting_from_env CC cc] -D_GNU_SOURCE -shared -fPIC -o $shim $::root/tests/faults/$name.c
    return $shim
}

# The options of start_server for that shim, with further names and values for its environment.
proc preloading {shim args} {
    list -env [list LD_PRELOAD $shim {*}$args \
        ASAN_OPTIONS [setting_from_env ASAN_OPTIONS detect_leaks=1]:verify_asan_link_order=0]
}
