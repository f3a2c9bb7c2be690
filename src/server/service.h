/* The server as a system service: daemon, pid file and supervisor. */
#pragma once

/* Finds the supervisor; without one, daemonizes if the settings ask for it. */
void service_detach(void);

void service_write_pid_file(void);
/* Safe in a signal handler. */
void service_remove_pid_file(void);

/* Keeps systemd from giving up on a start whose load is getting on. */
void service_report_loading(double percent, double seconds);
/* Tells the supervisor that the data is loaded. */
void service_signal_ready(void);
