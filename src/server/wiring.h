/* Joins the layers: registers every command and connects the hooks through which lower layers call upward. */
#pragma once

/* Before the settings are read. */
void wiring_setup(void);

void persist_wire(void);
