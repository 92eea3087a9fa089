// Reads the configuration file and the tokens file. Both are text with one entry a line, and may
// have blank lines and comments that start with #.
#pragma once

#include "base/error.h"
#include "base/text.h"

// Returns the whole file with a NUL after it, for the caller to free; or NULL.
char *settings_file_read(const char *path, Error *error);

typedef struct {
    const char *path;
    char *rest;
    int number; // the line number of the line that the reader returned last
} SettingsLineReader;

// Returns the next line that is neither blank nor a comment, or NULL at the end of the file. The
// line is trimmed and NUL-terminated in place.
char *lines_next(SettingsLineReader *lines);

// Cuts the line at its first `separator`, trims both parts, and returns the second part. Returns
// NULL if the line has no separator.
char *line_split(char *line, char separator);

// Returns the value without its surrounding quotes and without any comment after it.
char *unquote_value(char *value);

// Prefixes the error's message with the file's path and the line's number. Always returns false.
bool lines_locate_error(const SettingsLineReader *lines, Error *error);
