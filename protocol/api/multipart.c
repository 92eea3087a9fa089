#include "protocol/api/multipart.h"

enum { MAX_BOUNDARY_BYTES = 70 };

bool is_multipart(StringView content_type) {
    return text_is_any_case(text_trim(text_split(&content_type, text_of(";"))),
                            "multipart/form-data");
}

// Finds `key=value` or `key="value"` among a header's parameters.
static bool find_parameter(StringView header, const char *key, StringView *value) {
    text_split(&header, text_of(";"));
    while (header.data) {
        StringView name = text_trim(text_split(&header, text_of("=")));
        header = text_trim(header);
        bool quoted = text_starts_with(header, "\"");
        if (quoted) {
            header = text_after(header, 1);
            *value = text_split(&header, text_of("\""));
        }
        StringView unquoted = text_trim(text_split(&header, text_of(";")));
        if (!quoted)
            *value = unquoted;
        if (text_is_any_case(name, key))
            return value->size > 0;
    }
    return false;
}

static bool refuse(const MultipartParser *multipart, const char *at, const char *cause,
                   Error *error) {
    size_t position = (size_t)(at - multipart->body.data);
    error_set(error, ERROR_MALFORMED_BODY, "The multipart body is broken at byte %zu: %s.",
              position, cause);
    return error_add(error, FIGURE_POSITION, position);
}

bool multipart_open(MultipartParser *multipart, StringView content_type, StringView body,
                    Error *error) {
    StringView boundary;
    *multipart = (MultipartParser){.body = body, .rest = body};
    if (!find_parameter(content_type, "boundary", &boundary) || boundary.size > MAX_BOUNDARY_BYTES)
        return refuse(multipart, body.data,
                      "its Content-Type names no boundary (let the client set that header)", error);
    snprintf(multipart->delimiter, sizeof multipart->delimiter, "\r\n--%.*s", (int)boundary.size,
             boundary.data);
    text_split(&multipart->rest, text_after(text_of(multipart->delimiter), 2));
    return multipart->rest.data || refuse(multipart, body.data, "the boundary is not in it", error);
}

bool multipart_has_more(const MultipartParser *multipart) {
    return !text_starts_with(multipart->rest, "--");
}

bool multipart_next(MultipartParser *multipart, MultipartPart *part, Error *error) {
    const char *start = multipart->rest.data;
    part->value = text_split(&multipart->rest, text_of(multipart->delimiter));
    if (!multipart->rest.data)
        return refuse(multipart, start, "it ends inside a part", error);
    StringView headers = text_split(&part->value, text_of("\r\n\r\n"));
    if (!part->value.data)
        part->value = text_after(headers, headers.size);
    while (headers.data) {
        StringView line = text_split(&headers, text_of("\r\n"));
        if (text_is_any_case(text_split(&line, text_of(":")), "Content-Disposition") &&
            find_parameter(line, "name", &part->name))
            return true;
    }
    return refuse(multipart, start, "a part has no name", error);
}
