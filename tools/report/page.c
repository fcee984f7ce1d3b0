/* Writes page.html with the files that it links to, and the facts, in place of the links. */
#include <string.h>

#include "tools/report/report.h"

/* Defines `name` as the text of a file in this folder. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" SRCDIR "/tools/report/" file            \
            "\"\n.byte 0\n.popsection");                                                           \
    extern const unsigned char name[] __attribute__((visibility("hidden")))

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(common_js, "common.js");
EMBED(scene_js, "scene.js");
EMBED(painter_js, "painter.js");
EMBED(describe_js, "describe.js");
EMBED(input_js, "input.js");
EMBED(diagram_js, "diagram.js");
EMBED(traffic_js, "traffic.js");
EMBED(page_js, "page.js");

#define SCRIPT(name) "<script src=\"" #name ".js\"></script>", "<script>\n", name##_js, "</script>"

/* In the page's order. The part without content stands for the facts. */
static const struct {
    const char *link, *open;
    const unsigned char *content;
    const char *close;
} parts[] = {
    {"<link rel=\"stylesheet\" href=\"page.css\">", "<style>\n", page_css, "</style>"},
    {"<!-- facts -->", "<script id=\"facts\" type=\"application/json\">", NULL, "</script>"},
    {SCRIPT(common)},
    {SCRIPT(scene)},
    {SCRIPT(painter)},
    {SCRIPT(describe)},
    {SCRIPT(input)},
    {SCRIPT(diagram)},
    {SCRIPT(traffic)},
    {SCRIPT(page)},
};

/* Only a "<" can end a script element, and in JSON one can occur only within a string. */
static int put_json(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(text[i], out);
    }
    return 0;
}

static void write_page(FILE *out, const void *facts)
{
    const char *rest = (const char *)page_html;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *link = strstr(rest, parts[i].link);
        if (!link)
            export_output_fail("the page was built with a part missing");
        fprintf(out, "%.*s%s", (int)(link - rest), rest, parts[i].open);
        if (parts[i].content)
            fputs((const char *)parts[i].content, out);
        else
            json_dump_callback(facts, put_json, out, JSON_COMPACT);
        fputs(parts[i].close, out);
        rest = link + strlen(parts[i].link);
    }
    fputs(rest, out);
}

const OutputKind report_page = {.what = "a report",
                                .signature = "<meta name=\"generator\" content=\"mpirr report\">",
                                .write_file = write_page};
