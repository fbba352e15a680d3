/* Prints a survey: for people, or for programs. */
#ifndef TOPO_DRAWING_H
#define TOPO_DRAWING_H

#include "survey.h"

void draw_tree(const struct survey *survey);
void draw_table(const struct survey *survey);

#endif
