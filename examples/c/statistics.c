/* A command plugin with a structured result. Try: toolcell build examples/c --name statistics */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "json.h"

/* Lets JSON be written without a backslash before each quote. */
#define TEXT(...) #__VA_ARGS__

static const char TOOLS[] = TEXT([{
    "name": "summarize_numbers",
    "description": "Gives the count, the mean and the extremes of some numbers.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "numbers": {"type": "array", "items": {"type": "number"}},
            "label": {"type": "string", "description": "What the numbers are."}
        },
        "required": ["numbers"]
    },
    "outputSchema": {
        "type": "object",
        "properties": {
            "label": {"type": "string"},
            "count": {"type": "integer"},
            "mean": {"type": "number"},
            "least": {"type": "number"},
            "greatest": {"type": "number"}
        },
        "required": ["label", "count", "mean", "least", "greatest"]
    },
    "annotations": {"readOnlyHint": true}
}]);

static int summarize(json arguments) {
    size_t count = 0;
    double sum = 0, least = INFINITY, greatest = -INFINITY;
    for (json item = json_first(json_get(arguments, "numbers")); item; item = json_next(item)) {
        double number = json_number(item, 0);
        count++;
        sum += number;
        least = fmin(least, number);
        greatest = fmax(greatest, number);
    }
    if (count == 0 || !isfinite(sum)) {
        fputs(count ? "The numbers are too large.\n" : "There are no numbers.\n", stderr);
        return 1;
    }
    fputs("{\"label\": ", stdout);
    json_print_string(stdout, json_string(json_get(arguments, "label"), "numbers"));
    printf(", \"count\": %zu, \"mean\": %.17g, \"least\": %.17g, \"greatest\": %.17g}", count,
           sum / (double)count, least, greatest);
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "list") == 0) return puts(TOOLS) < 0;
    if (argc == 3 && strcmp(argv[2], "summarize_numbers") == 0) return summarize(json_read(stdin));
    fputs("usage: list | call summarize_numbers\n", stderr);
    return 2;
}
