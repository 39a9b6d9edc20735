/* Prints the key of each setting. */
#include <ringpost.h>
#include <stdio.h>

int main(void)
{
	for (size_t i = 0; rpost_setting_at(i); i++)
		puts(rpost_setting_at(i)->key);
	return 0;
}
