/* A preview 1 command that does whatever a test asks. main.rs is the same as a 0.2 component. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../../../sdk/c/json.h"

static const char TOOLS[] = "[{\"name\": \"act\"}, {\"name\": \"count\", \"outputSchema\": {\"type\": "
                            "\"object\", \"properties\": {\"n\": {\"type\": \"integer\"}}}}]";

static int fail(const char *path) {
    perror(path);
    return 1;
}

int main(int argc, char **argv) {
    if (argc == 2) return puts(TOOLS) < 0;
    json arguments = json_read(stdin);
    const char *text;
    if (json_get(arguments, "echo")) printf("%s %s %s", argv[1], argv[2], arguments);
    fputs(json_string(json_get(arguments, "stdout"), ""), stdout);
    fputs(json_string(json_get(arguments, "stderr"), ""), stderr);
    if ((text = json_string(json_get(arguments, "variable"), NULL))) {
        fputs(getenv(text) ? getenv(text) : "unset", stdout);
    }
    if ((text = json_string(json_get(arguments, "read"), NULL))) {
        FILE *file = fopen(text, "r");
        if (!file) return fail(text);
        fputs(json_read(file), stdout);
    }
    if ((text = json_string(json_get(arguments, "write"), NULL))) {
        FILE *file = fopen(text, "w");
        if (!file || fputs("written", file) < 0 || fclose(file) != 0) return fail(text);
    }
    for (json item = json_first(json_get(arguments, "bytes")); item; item = json_next(item)) {
        putchar((int)json_number(item, 0));
    }
    while (json_get(arguments, "flood")) fputs("flood ", stdout);
    while (json_get(arguments, "spin")) {}
    if (json_get(arguments, "sleep")) sleep(600);
    while (json_get(arguments, "hog")) {
        void *volatile block = malloc(1 << 20);
        if (!block) return fail("malloc");
    }
    if (json_get(arguments, "abort")) abort();
    if (json_get(arguments, "exit")) exit((int)json_number(json_get(arguments, "exit"), 0));
    return 0;
}
