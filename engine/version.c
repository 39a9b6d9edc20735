/* The version of the library that is running, as opposed to that of a program's header. */
#include "ringpost.h"

uint32_t rpost_version(void)
{
	return RPOST_VERSION;
}
