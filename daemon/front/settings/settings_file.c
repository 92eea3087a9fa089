#include "daemon/front/settings/settings_file.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"

static void close_file(FILE **file) {
    if (*file)
        fclose(*file);
}

char *settings_file_read(const char *path, Error *error) {
    CLEANUP(close_file) FILE *file = fopen(path, "re");
    AUTO_FREE char *text = file ? calloc(MIB + 1, 1) : NULL;
    size_t size = text ? fread(text, 1, MIB, file) : 0;
    if (!text || ferror(file))
        error_set(error, ERROR_INVALID_FIELD, "cannot read %s: %s", path, strerror(errno));
    else if (size == MIB)
        error_set(error, ERROR_INVALID_FIELD, "%s must be under 1 MiB", path);
    else if (strlen(text) < size)
        error_set(error, ERROR_INVALID_FIELD,
                  "%s is binary or UTF-16; save it as UTF-8 text, or a certificate or key as PEM",
                  path);
    else
        return take_pointer(&text);
    return NULL;
}

static char *trimmed(char *string) {
    StringView text = text_trim(text_without_bom(text_of(string)));
    string += text.data - string;
    string[text.size] = '\0';
    return string;
}

char *lines_next(SettingsLineReader *lines) {
    while (*lines->rest) {
        char *line = lines->rest, *end = line + strcspn(line, "\r\n");
        lines->rest = end + (end[0] == '\r' && end[1] == '\n') + (*end != '\0');
        lines->number++;
        *end = '\0';
        line = trimmed(line);
        if (*line && *line != '#')
            return line;
    }
    return NULL;
}

char *line_split(char *line, char separator) {
    char *second = strchr(line, separator);
    if (!second)
        return NULL;
    *second = '\0';
    trimmed(line);
    return trimmed(second + 1);
}

char *unquote_value(char *value) {
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    char *end = closing ? closing + 1 : value;
    while (*end && !(*end == '#' && (end == value || isblank((unsigned char)end[-1]))))
        end++;
    while (end > value && isblank((unsigned char)end[-1]))
        end--;
    bool is_quoted = closing && end == closing + 1;
    end[-is_quoted] = '\0';
    return value + is_quoted;
}

bool lines_locate_error(const SettingsLineReader *lines, Error *error) {
    Error cause = *error;
    return fail(error, cause.code, "%s, line %d: %s", lines->path, lines->number, cause.detail);
}
