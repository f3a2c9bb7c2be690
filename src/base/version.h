/* The version of Freshet, which the Makefile and the packages read from here, and that of the Redis it stands in for.
 */
#pragma once

#define FRESHET_VERSION "2.0.0"
#define REDIS_VERSION "5.0.14"
