#include "src/config/csd_settings.h"

#include "src/base/files.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *const strategy_names[] = {"meet", "mte", "wrr", "csd_only", NULL};

static bool skip_word(const char **text, const char *word)
{
    bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

/* Appends the character or the placeholder at `*text`, and moves past it. */
static int append_next(const char **text, struct placeholders values, struct buffer *out,
                       struct prong_error *err)
{
    char digits[16];
    if (skip_word(text, "{rank}"))
        snprintf(digits, sizeof digits, "%d", values.rank);
    else if (skip_word(text, "{local_rank}"))
        snprintf(digits, sizeof digits, "%d", values.local_rank);
    else
        return buffer_append(out, (*text)++, 1, err);
    return buffer_append(out, digits, strlen(digits), err);
}

int csd_expand(const char *text, struct placeholders values, char *out, struct prong_error *err)
{
    struct buffer expanded = {0};
    int result = 0;
    while (result == 0 && *text)
        result = append_next(&text, values, &expanded, err);
    if (result == 0)
        result = buffer_append(&expanded, "", 1, err);
    if (result == 0)
        result = path_format(out, err, "%s", (const char *)expanded.data);
    buffer_free(&expanded);
    return result;
}

static int append_word(const char **text, struct placeholders values, struct buffer *words,
                       struct prong_error *err)
{
    char quote = '\0';
    while (**text && (quote || !isspace((unsigned char)**text))) {
        if (quote ? **text == quote : **text == '\'' || **text == '"') {
            quote = quote ? '\0' : **text;
            ++*text;
        } else if (append_next(text, values, words, err) < 0) {
            return -1;
        }
    }
    if (quote)
        return fail_with(err, "has a %c that is never closed; add the other", quote);
    return buffer_append(words, "", 1, err);
}

int csd_split_command(const char *command, struct placeholders values, struct buffer *words,
                      struct prong_error *err)
{
    int count = 0;
    for (;; count++) {
        while (isspace((unsigned char)*command))
            command++;
        if (!*command)
            break;
        if (append_word(&command, values, words, err) < 0)
            return -1;
    }
    return count ? count : fail_with(err, "names no command; give one, such as ssh csd0 prong-csd");
}

static long read_cpu(const char **text)
{
    char *end;
    if (!isdigit((unsigned char)**text))
        return -1;
    long cpu = strtol(*text, &end, 10);
    *text = end;
    return cpu < CPU_SETSIZE ? cpu : -1;
}

int csd_parse_cpus(const char *text, cpu_set_t *cpus, struct prong_error *err)
{
    CPU_ZERO(cpus);
    const char *at = text;
    do {
        long first = read_cpu(&at), last = skip_word(&at, "-") ? read_cpu(&at) : first;
        if (first < 0 || last < first || (*at && *at != ','))
            return fail_with(err, "must be a list of CPUs such as 2-3,6, not '%.200s'", text);
        for (long cpu = first; cpu <= last; cpu++)
            CPU_SET((size_t)cpu, cpus);
    } while (skip_word(&at, ","));
    return 0;
}
