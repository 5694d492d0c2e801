/* Reads a tool's arguments. toolcell sends valid JSON that fits the tool's schema, so these
 * functions check no syntax; they only never read past the end of the text.
 *
 * A value is a pointer to its first character, or NULL for one that is absent. Every function
 * accepts NULL. Nothing needs freeing in a command, which starts anew for each call. */
#ifndef TOOLCELL_JSON_H
#define TOOLCELL_JSON_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef const char *json;

static inline void *json_resize_(void *memory, size_t size) {
    memory = realloc(memory, size);
    if (!memory) abort();
    return memory;
}

static inline json json_skip_space_(json at) { return at + strspn(at, " \t\r\n"); }

/* What follows a value, after any space. */
static inline json json_skip_(json at) {
    if (*at && !strchr("\"[{", *at)) return json_skip_space_(at + strcspn(at, ",]}"));
    for (size_t depth = 0; *at;) {
        char c = *at++;
        if (c == '"') {
            while (*at && *at != '"') at += at[0] == '\\' && at[1] ? 2 : 1;
            if (*at) at++;
        }
        depth += (c == '[' || c == '{') - (c == ']' || c == '}');
        if (depth == 0) break;
    }
    return json_skip_space_(at);
}

/* Reads a whole stream, such as stdin. */
static inline json json_read(FILE *stream) {
    size_t length = 0, room = 4096;
    char *text = json_resize_(NULL, room);
    for (size_t got; (got = fread(text + length, 1, room - length - 1, stream)) > 0;) {
        length += got;
        if (length + 1 == room) text = json_resize_(text, room *= 2);
    }
    text[length] = '\0';
    return json_skip_space_(text);
}

/* The first item of an array. */
static inline json json_first(json array) {
    if (!array || *array != '[') return NULL;
    json item = json_skip_space_(array + 1);
    return *item == ']' ? NULL : item;
}

/* The item after this one. */
static inline json json_next(json item) {
    if (!item) return NULL;
    json end = json_skip_(item);
    return *end == ',' ? json_skip_space_(end + 1) : NULL;
}

static inline double json_number(json value, double otherwise) {
    char *end = NULL;
    double number = value ? strtod(value, &end) : 0;
    return end == value ? otherwise : number;
}

static inline bool json_bool(json value, bool otherwise) {
    return value && (*value == 't' || *value == 'f') ? *value == 't' : otherwise;
}

/* Reads the XXXX of \uXXXX, and moves past it. */
static inline unsigned long json_code_unit_(json *at) {
    char digits[5] = {0};
    for (int i = 0; i < 4 && **at && **at != '"'; i++) digits[i] = *(*at)++;
    return strtoul(digits, NULL, 16);
}

/* A string as UTF-8. A C string cannot hold U+0000, which becomes U+FFFD. */
static inline const char *json_string(json value, const char *otherwise) {
    if (!value || *value != '"') return otherwise;
    char *text = json_resize_(NULL, 2 * (size_t)(json_skip_(value) - value)), *out = text;
    for (json at = value + 1; *at && *at != '"';) {
        char c = *at++;
        if (c != '\\' || !*at) {
            *out++ = c;
        } else if ((c = *at++) != 'u') {
            const char *letters = "bfnrt", *letter = strchr(letters, c);
            *out++ = letter ? "\b\f\n\r\t"[letter - letters] : c;
        } else {
            unsigned long code = json_code_unit_(&at);
            if (code >> 10 == 0xD800 >> 10 && at[0] == '\\' && at[1] == 'u') {
                at += 2;
                code = 0x10000 + ((code & 0x3FF) << 10) + (json_code_unit_(&at) & 0x3FF);
            }
            if (code == 0 || code >> 11 == 0xD800 >> 11) code = 0xFFFD;
            int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
            *out++ = (char)("\0\xC0\xE0\xF0"[more] | code >> 6 * more);
            while (more--) *out++ = (char)(0x80 | (code >> 6 * more & 0x3F));
        }
    }
    *out = '\0';
    return text;
}

/* The member of an object that has this key. */
static inline json json_get(json object, const char *key) {
    if (!object || *object != '{') return NULL;
    for (json name = json_skip_space_(object + 1); name && *name == '"';) {
        json colon = json_skip_(name);
        if (*colon != ':') break;
        const char *text = json_string(name, NULL);
        bool is_wanted = strcmp(text, key) == 0;
        free((void *)text);
        json value = json_skip_space_(colon + 1);
        if (is_wanted) return value;
        name = json_next(value);
    }
    return NULL;
}

/* Prints text as a JSON string, for a tool that has an outputSchema. */
static inline void json_print_string(FILE *stream, const char *text) {
    fputc('"', stream);
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c < ' ' || c == '"' || c == '\\') {
            fprintf(stream, "\\u%04x", c);
        } else {
            fputc(c, stream);
        }
    }
    fputc('"', stream);
}

#endif
