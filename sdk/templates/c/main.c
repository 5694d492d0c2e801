/* A toolcell plugin, which is a plain command: `list` prints the tools, and `call NAME` reads the
 * arguments as JSON on stdin and prints the result. */
#include <stdio.h>
#include <string.h>

#include "json.h"

static const char TOOLS[] =
    "[{"
    "  \"name\": \"starter_greet\","
    "  \"description\": \"Greets someone.\","
    "  \"inputSchema\": {\"type\": \"object\", \"properties\": {"
    "    \"name\": {\"type\": \"string\", \"description\": \"Who to greet.\", \"default\": \"world\"}"
    "  }}"
    "}]";

/* Any status but 0 is a tool error, with stderr as its text. */
static int greet(json arguments) {
    const char *name = json_string(json_get(arguments, "name"), "world");
    if (!*name) {
        fputs("The name is empty.\n", stderr);
        return 1;
    }
    printf("Hello, %s!", name);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "list") == 0) return puts(TOOLS) < 0;
    if (argc == 3 && strcmp(argv[1], "call") == 0) {
        if (strcmp(argv[2], "starter_greet") == 0) return greet(json_read(stdin));
    }
    fputs("usage: list | call TOOL\n", stderr);
    return 2;
}
