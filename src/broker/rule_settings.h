/* Where the rules come from: the two settings, or on a replica that has none of its own, its master. */
#pragma once

void rule_settings_setup(void);

/* Takes the master's rules, or tells the replicas of ours, if there is news. For the end of each turn. */
void rule_settings_share(void);
