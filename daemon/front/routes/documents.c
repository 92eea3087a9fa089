#include "daemon/front/routes/documents.h"

#include "base/size.h"
#include "generate/embedded_documents.h"

static void write_embedded(const char *name, FILE *out) {
    for (size_t i = 0; i < LENGTH(document_names); i++)
        if (text_is(text_of(name), document_names[i]))
            fputs(document_texts[i], out);
}

static void write_console(const JobService *service, FILE *out) {
    (void)service;
    write_embedded("console.html", out);
}

static void write_openapi(const JobService *service, FILE *out) {
    (void)service;
    write_embedded("openapi.json", out);
}

const TextRouteDescriptor openapi_handler = {"application/json", write_openapi};
const TextRouteDescriptor console_handler = {"text/html; charset=utf-8", write_console};
