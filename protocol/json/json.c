#include "protocol/json/json.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/size.h"

size_t json_read_non_finite(StringView text, double *value) {
    static const double values[] = {NAN, INFINITY, -INFINITY};
    for (size_t i = 0; i < LENGTH(values); i++) {
        const char *word = json_non_finite_word(values[i]);
        if (text_starts_with(text, word)) {
            *value = values[i];
            return strlen(word);
        }
    }
    return 0;
}

const char *json_non_finite_word(double value) {
    return isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

json_t *json_from_double(double value) {
    return isfinite(value) ? json_real(value) : json_string(json_non_finite_word(value));
}

bool json_to_double(const json_t *json, double *value) {
    if (json_is_number(json)) {
        *value = json_number_value(json);
        return true;
    }
    StringView word = {json_string_value(json), json_string_length(json)};
    return word.size && json_read_non_finite(word, value) == word.size;
}

double json_to_number(const json_t *json) {
    double number;
    return json_to_double(json, &number) ? number : NAN;
}

double json_number_at(const json_t *object, const char *key) {
    return json_to_number(json_object_get(object, key));
}

const char *json_string_at(const json_t *object, const char *key) {
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

json_t *json_from_any_text(const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    AUTO_FREE char *ascii = strdup(text);
    for (char *at = ascii; at && *at; at++)
        if (*at & 0x80)
            *at = '?';
    return json_string(ascii);
}

bool json_put(json_t *object, const char *key, json_t *value) {
    return json_object_set_new(object, key, value) == 0;
}

bool json_push(json_t *array, json_t *value) {
    return json_array_append_new(array, value) == 0;
}

char *json_write_real(char *out, double value, bool single) {
    if (!isfinite(value))
        return out + sprintf(out, "\"%s\"", json_non_finite_word(value));
    if (value == 0 && signbit(value))
        return stpcpy(out, "-0.0"); // a parser would read "-0" as an integer, and lose the sign
    return single ? number_write_float(out, (float)value) : number_write_double(out, value);
}

JsonNumberText json_float_text(double value) {
    JsonNumberText number = {""};
    char *end = json_write_real(number.text, value, false);
    if (isfinite(value) && !strpbrk(number.text, ".e"))
        memcpy(end, ".0", sizeof ".0");
    return number;
}

size_t json_string_max_chars(const char *text) {
    return size_add(size_multiply(strlen(text), strlen("\\u0000")), 2);
}

char *json_write_string(char *out, const char *text) {
    *out++ = '"';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\')
            out += sprintf(out, "\\u%04x", (unsigned)*text);
        else
            *out++ = *text;
    }
    *out++ = '"';
    return out;
}

static bool write_value(FILE *out, json_t *json);

static bool write_object(FILE *out, json_t *object) {
    const char *key, *separator = "";
    json_t *value;
    bool ok = true;
    fputc('{', out);
    json_object_foreach (object, key, value) {
        json_auto_t *name = json_string(key);
        fputs(separator, out);
        ok &= write_value(out, name);
        fputs(": ", out);
        ok &= write_value(out, value);
        separator = ", ";
    }
    fputc('}', out);
    return ok;
}

static bool write_list(FILE *out, const json_t *list) {
    bool ok = true;
    fputc('[', out);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (i)
            fwrite_unlocked(", ", 1, 2, out);
        ok &= write_value(out, json_array_get(list, i));
    }
    fputc(']', out);
    return ok;
}

// Kiln formats real numbers itself, because jansson would write 0.1 as 0.10000000000000001.
static bool write_value(FILE *out, json_t *json) {
    if (json_is_object(json))
        return write_object(out, json);
    if (json_is_array(json))
        return write_list(out, json);
    if (!json_is_real(json))
        return json_dumpf(json, out, JSON_ENCODE_ANY) == 0;
    char digits[MAX_DOUBLE_CHARS + 1];
    size_t size = (size_t)(json_write_real(digits, json_real_value(json), false) - digits);
    return fwrite_unlocked(digits, 1, size, out) == size;
}

char *json_text(json_t *json) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    bool ok = write_value(out, json);
    fputc('\n', out);
    return stream_finish(out) && ok ? take_pointer(&text) : NULL;
}
