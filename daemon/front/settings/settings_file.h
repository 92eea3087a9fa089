// The files that an administrator writes: lines, blank ones, and comments that start with #.
#pragma once

#include "base/error.h"
#include "base/text.h"

// Returns the whole file with a NUL after it, for the caller to free; or NULL.
char *settings_file_read(const char *path, Error *error);

typedef struct {
    const char *path;
    char *rest;
    int number; // of the line last returned
} LineReader;

// The next line that says something, trimmed and ended by a NUL where it lies; or NULL.
char *lines_next(LineReader *lines);

// Cuts the line at its first `separator`, trims both parts, and returns the second; or NULL.
char *line_split(char *line, char separator);

// Cuts off a comment after the value, and quotes around it.
char *bare_value(char *value);

// Puts the file and the line before what the error says. It is false.
bool lines_blame(const LineReader *lines, Error *error);
