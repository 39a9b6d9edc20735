/* Taking the terminal over for `ringpost top`, and giving it back. */
#include <curses.h>
#include <locale.h>
#include <unistd.h>

#include "columns.h"
#include "screen.h"

/* Last, since its macros take such words as "columns". */
#include <term.h>

static SCREEN *terminal;

/* Asked first, since a newterm() that fails leaks. */
static bool can_place_cursor(void)
{
	int found;

	if (setupterm(NULL, STDOUT_FILENO, &found) != OK)
		return false;
	bool can = tigetstr("cup") != NULL;

	del_curterm(cur_term);
	return can;
}

bool screen_open(void)
{
	setlocale(LC_CTYPE, "");
	terminal = can_place_cursor() ? newterm(NULL, stdout, stdin) : NULL;
	if (!terminal)
		return false;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	if (has_colors() && start_color() == OK && use_default_colors() == OK) {
		init_pair(TONE_WARNING, COLOR_YELLOW, -1);
		init_pair(TONE_ALARM, COLOR_RED, -1);
	}
	return true;
}

void screen_close(void)
{
	endwin();
	delscreen(terminal);
}
