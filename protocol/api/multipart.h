// A parser for multipart/form-data (RFC 7578) that splits the body in place. libmicrohttpd's own
// parser copies each part twice, and finds no parts if another parameter follows the boundary in
// Content-Type.
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    StringView body;
    StringView rest;    // the part of the body after the last delimiter that was read
    char delimiter[80]; // the multipart delimiter: a line end, two dashes and the boundary
} MultipartParser;

typedef struct {
    StringView name, value;
} MultipartPart;

bool is_multipart(StringView content_type);
bool multipart_open(MultipartParser *multipart, StringView content_type, StringView body,
                    Error *error);
bool multipart_has_more(const MultipartParser *multipart);
bool multipart_next(MultipartParser *multipart, MultipartPart *part, Error *error);
