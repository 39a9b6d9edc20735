#include "screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "line.h"

/* What a section takes on PAGE_ALL before the endpoints have had their fill. */
#define ROWS_USUAL 6
#define NOTICE_LINES_MAX 3

static void draw_line(int y, const char *text, attr_t attributes, short colour)
{
	if (y >= LINES)
		return;
	mvaddstr(y, 0, text);
	mvchgat(y, 0, -1, attributes, colour, NULL);
}

static void draw_title(const struct screen *screen, size_t first, size_t shown, size_t count)
{
	enum section listed = screen->page == PAGE_ALL ? SECTION_ENDPOINTS : screen->page;
	char title[RPOST_NODE_ADDRESS_SIZE];
	char text[ESCAPED_SIZE];
	char pace[64] = "paused";

	if (!screen->is_paused)
		snprintf(pace, sizeof(pace), "every %s",
			 words_for_duration(screen->interval_ns).text);
	snprintf(title, sizeof(title),
		 "ringpost top, %s: %s %zu-%zu of %zu  q:quit Tab:page Space:pause", pace,
		 section_name(listed), first + (shown > 0), first + shown, count);
	name_for_terminal(title, (size_t)COLS, text);
	draw_line(0, text, A_BOLD, 0);
}

/* Returns the line after it. */
static int draw_notice(const char *notice, int y)
{
	char text[ESCAPED_SIZE];

	if (!notice[0] || y >= LINES)
		return y;
	name_for_terminal(notice, (size_t)(COLS * MIN(NOTICE_LINES_MAX, LINES - y) - 1), text);
	attr_set(A_BOLD, TONE_WARNING, NULL);
	mvaddstr(y, 0, text);
	attr_set(A_NORMAL, 0, NULL);
	return getcury(stdscr) + 1;
}

/* Returns the line after it. */
static int draw_section(const struct sample *sample, enum section section, size_t first,
			size_t shown, int y)
{
	struct table table = { sample, section, true, (size_t)COLS, 0 };
	char text[LINE_SIZE];

	if (shown == 0)
		return y;
	table_fit(&table);
	table_heading(&table, text);
	draw_line(y++, text, A_REVERSE, 0);
	for (size_t i = first; i < first + shown; i++) {
		enum tone tone = table_row(&table, i, text);

		draw_line(y++, text, tone == TONE_ALARM ? A_BOLD : A_NORMAL, (short)tone);
	}
	return y;
}

/* Gives the section up to `most` rows in all, and a heading with its first. */
static void grant(const struct sample *sample, enum section section, size_t most, size_t shown[],
		  size_t *room)
{
	size_t heading = shown[section] == 0;
	size_t wanted = MIN(sample->sections[section].count, most);

	if (wanted <= shown[section] || *room <= heading)
		return;
	size_t given = MIN(wanted - shown[section], *room - heading);

	shown[section] += given;
	*room -= given + heading;
}

/* The worst endpoint is the last thing to go as the terminal shrinks. */
static void share_out(const struct sample *sample, size_t room, size_t shown[])
{
	static const enum section order[] = { SECTION_ENDPOINTS, SECTION_NODES, SECTION_CORES,
					      SECTION_LINKS,	 SECTION_DROPS, SECTION_DRIVERS };

	grant(sample, SECTION_ENDPOINTS, 3, shown, &room);
	for (size_t most = 1; most <= ROWS_USUAL; most++)
		for (size_t i = 0; i < SECTIONS; i++)
			grant(sample, order[i], order[i] == SECTION_ENDPOINTS ? 2 * most + 1 : most,
			      shown, &room);
	for (size_t i = 0; i < SECTIONS; i++)
		grant(sample, order[i], SIZE_MAX, shown, &room);
}

void screen_draw(struct screen *screen, const struct sample *sample, const char *notice)
{
	enum section listed = screen->page == PAGE_ALL ? SECTION_ENDPOINTS : screen->page;
	size_t count = sample->sections[listed].count;
	size_t shown[SECTIONS] = { 0 };

	erase();
	int y = draw_notice(notice, 1);
	size_t room = (size_t)MAX(LINES - y, 0);

	if (screen->page == PAGE_ALL)
		share_out(sample, room, shown);
	else
		grant(sample, listed, SIZE_MAX, shown, &room);
	screen->page_rows = shown[listed];
	screen->first_row = MIN(screen->first_row, count - shown[listed]);
	draw_title(screen, screen->first_row, shown[listed], count);
	for (enum section section = 0; section < SECTIONS; section++)
		y = draw_section(sample, section, section == listed ? screen->first_row : 0,
				 shown[section], y);
	refresh();
}
