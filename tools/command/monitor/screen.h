/* What `ringpost top` draws, with ncurses. */
#pragma once

#include "sample.h"

/* Every section at once, as far as each fits. */
#define PAGE_ALL SECTIONS

struct screen {
	enum section page;
	size_t first_row; /* of the page's section, or on PAGE_ALL of the endpoints */
	size_t page_rows; /* how many of those were drawn last */
	bool is_paused;
	uint64_t interval_ns;
};

/* False, with nothing changed, if the terminal is of a kind that cannot show it. */
bool screen_open(void);
void screen_close(void);

/* `notice` may be empty. Brings `first_row` back within the rows. */
void screen_draw(struct screen *screen, const struct sample *sample, const char *notice);
