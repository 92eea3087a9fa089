// multipart/form-data (RFC 7578), split where it lies. libmicrohttpd's own reader copies each part
// twice, and yields nothing for a boundary that another parameter follows.
#pragma once

#include "base/error.h"
#include "base/text.h"

typedef struct {
    Text body;
    Text rest;          // what follows the last delimiter
    char delimiter[80]; // a line end, two dashes and the boundary
} Multipart;

typedef struct {
    Text name, value;
} Part;

bool is_multipart(Text content_type);
bool multipart_open(Multipart *multipart, Text content_type, Text body, Error *error);
bool multipart_has_more(const Multipart *multipart);
bool multipart_next(Multipart *multipart, Part *part, Error *error);
