#include "tests/gpu/text_recipe.h"

#include "src/base/text.h"
#include "tests/unit/support/npy_bytes.h"
#include "tests/unit/support/recipe_words.h"
#include "tests/unit/support/rng.h"

static struct node *add_node(struct node *parent, const char *key, enum node_kind kind)
{
    struct prong_error err;
    struct node *node = node_add(parent, key, "the recipes", 1, &err);
    if (!node)
        abort();
    node->kind = kind;
    return node;
}

static void add_ops(struct node *list, const char *words)
{
    struct node *read = recipe_from_words(words);
    list->first = read->first;
    read->first = NULL;
    node_free(read);
    for (struct node *item = list->first; item; item = item->next) {
        struct node *inner = item->next;
        item->parent = list;
        if (!inner || !op_is_named(item, "random_apply"))
            continue;
        item->next = inner->next;
        inner->next = NULL;
        inner->parent = add_node(item->first, "transforms", NODE_LIST);
        inner->parent->first = inner;
    }
}

static void add_views(struct node *list, const char *words)
{
    char copy[MAX_RECIPE_TEXT], *rest = copy;
    snprintf(copy, sizeof copy, "%s", words);
    struct node *views = add_node(add_node(list, NULL, NODE_MAP), "views", NODE_LIST);
    while (rest) {
        char *ops = strsep(&rest, "|"), *count = strsep(&ops, ":");
        struct node *entry = add_node(views, NULL, NODE_MAP);
        add_node(entry, "count", NODE_SCALAR)->text = strdup(count + strspn(count, " "));
        add_ops(add_node(entry, "recipe", NODE_LIST), ops + 1);
    }
}

/* `name` is the shape. The values use all of a float's bits, so every rounding shows. */
static int attach_array(struct buffer *bundle, const char *name, struct prong_error *err)
{
    char header[160] = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
    size_t count = 1;
    for (char *side = (char *)name; *side; side += *side == 'x') {
        size_t length = strtoul(side, &side, 10);
        text_append(header, sizeof header, "%zu, ", length);
        count *= length;
    }
    text_append(header, sizeof header, "), }\n");

    struct buffer file = {0};
    struct rng rng = {.state = count};
    npy_append(&file, 1, header, NULL, count * sizeof(float));
    for (size_t i = 1; i <= count; i++) {
        float value = (float)rng_int(&rng, -10000000, 10000000) * 1e-8F;
        memcpy(file.data + file.size - i * sizeof value, &value, sizeof value);
    }
    uint64_t size = file.size;
    bool failed = buffer_append(bundle, &size, sizeof size, err) < 0 ||
                  buffer_append(bundle, name, strlen(name) + 1, err) < 0 ||
                  buffer_append(bundle, file.data, file.size, err) < 0;
    buffer_free(&file);
    return failed ? -1 : 0;
}

static int attach_arrays(struct attachments *files, const char *words, struct prong_error *err)
{
    files->is_closed = true;
    for (const char *word = words; word; word = strchr(word + 1, ' ')) {
        char name[48];
        if ((sscanf(word, " weights=%47[0-9x]", name) == 1 ||
             sscanf(word, " bias=%47[0-9x]", name) == 1) &&
            attach_array(&files->bundle, name, err) < 0)
            return -1;
    }
    return 0;
}

int text_recipe_read(struct text_recipe *recipe, const char *words, enum dtype dtype,
                     enum layout layout, struct prong_error *err)
{
    recipe->ops = add_node(NULL, NULL, NODE_LIST);
    (strchr(words, ':') ? add_views : add_ops)(recipe->ops, words);
    if (attach_arrays(&recipe->files, words, err) < 0 ||
        recipe_read(&recipe->recipe, recipe->ops, dtype == DTYPE_UINT8, &recipe->files, err) < 0)
        return -1;
    return store_prepare(&recipe->store, &recipe->recipe, dtype, layout, err);
}

void text_recipe_free(struct text_recipe *recipe)
{
    recipe_free(&recipe->recipe);
    attachments_free(&recipe->files);
    node_free(recipe->ops);
    recipe->files = (struct attachments){0};
    recipe->ops = NULL;
}

int text_recipe_plan(const struct text_recipe *recipe, struct sample_key key, struct extent image,
                     bool fuses, struct plan *plan, struct prong_error *err)
{
    struct steps steps;
    plan_begin(plan);
    for (int view = 0; view < recipe->recipe.view_count; view++) {
        if (recipe_draw(&recipe->recipe, view, key, image, &steps, err) < 0)
            return -1;
        plan_add_view(plan, image, &steps, fuses);
    }
    return 0;
}
