#include "io/dataset/field_specs.h"

#include "src/config/fields.h"

#include <stdlib.h>
#include <string.h>

/* Room for Prong's own. */
enum { MAX_USER_FIELDS = MAX_SAMPLE_FIELDS - 8 };

static const char *const type_names[] = {"auto", "text", "int", "float", NULL};

static int read_sources(struct field_spec *spec, const struct node *node, struct prong_error *err)
{
    spec->is_list = node->kind == NODE_LIST;
    spec->first = spec->is_list ? node->first : node;
    spec->source_count = spec->is_list ? node_count(node) : 1;
    bool is_valid = spec->source_count > 0 && spec->source_count <= MAX_FIELD_COLUMNS;
    const struct node *source = spec->first;
    for (int i = 0; is_valid && i < spec->source_count; i++, source = source->next)
        is_valid = source->kind == NODE_SCALAR && *source->text;
    if (!is_valid)
        return fail_at(node, err,
                       "must name a column, member or key, or be a list of them, as in "
                       "{caption: txt, findings: [Edema, Mass]}");
    if (spec->is_list && spec->type == VALUES_TEXT)
        return fail_at(node, err, "a list holds numbers; give each text a field of its own");
    return 0;
}

static int read_spec(struct field_spec *spec, const struct node *node, struct prong_error *err)
{
    struct typed {
        const struct node *from;
        enum value_type type;
    } typed = {.from = node};
    static const struct field keys[] = {
        {.name = "from",
         .type = FIELD_NODE,
         .offset = offsetof(struct typed, from),
         .required = true},
        {.name = "type",
         .type = FIELD_CHOICE,
         .offset = offsetof(struct typed, type),
         .choices = type_names},
        {0},
    };
    if (node->kind == NODE_MAP && fields_read(keys, node, &typed, err) < 0)
        return -1;
    *spec = (struct field_spec){.name = node->key ? node->key : node->text, .type = typed.type};
    /* The name is that of an HDF5 dataset too. */
    if (!spec->name || !*spec->name || *spec->name == '.' || strchr(spec->name, '/') ||
        strlen(spec->name) > MAX_FIELD_NAME)
        return fail_at(node, err,
                       "a field needs a name of up to %d bytes, with no slash and no dot at its "
                       "start, as in {caption: txt}",
                       MAX_FIELD_NAME);
    return read_sources(spec, typed.from, err);
}

int field_specs_read(struct field_specs *specs, const struct node *node, struct prong_error *err)
{
    specs->count = 0;
    if (!node)
        return 0;
    if (node->kind == NODE_SCALAR)
        return fail_at(node, err, "must be names with their sources, such as {caption: %.100s}",
                       node->text);
    if (node_count(node) > MAX_USER_FIELDS)
        return fail_at(node, err, "has more than %d fields; put numbers together in a list",
                       MAX_USER_FIELDS);
    for (const struct node *entry = node->first; entry; entry = entry->next) {
        struct field_spec *spec = &specs->spec[specs->count++];
        if (read_spec(spec, entry, err) < 0)
            return -1;
        for (const struct field_spec *other = specs->spec; other < spec; other++)
            if (strcmp(other->name, spec->name) == 0)
                return fail_at(entry, err, "the field '%s' is given twice; remove one", spec->name);
    }
    return 0;
}

char *field_spec_source(const struct field_spec *spec)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    const struct node *source = spec->first;
    fputs(spec->is_list ? "[" : "", stream);
    for (int i = 0; i < spec->source_count; i++, source = source->next)
        fprintf(stream, "%s%s", i ? ", " : "", source->text);
    fputs(spec->is_list ? "]" : "", stream);
    if (spec->type != VALUES_AUTO)
        fprintf(stream, " as %s", type_names[spec->type]);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}

int field_specs_declare(const struct field_specs *specs, struct field_builder *builder,
                        struct prong_error *err)
{
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        char *source = field_spec_source(spec);
        int index = source ? field_builder_declare(builder, spec->name, source, spec->type, err)
                           : fail_memory(err);
        free(source);
        if (index < 0)
            return -1;
    }
    return 0;
}
