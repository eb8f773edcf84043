/* Follows the grammar's tree through lists, pipelines and compound commands. */
#include "policy/shell/reader.h"

#define NOT_SHELL "it cannot be read as a shell script"
#define OPERATORS "; & && || | |& ;; ;& ;;& ( ) $( <( >("

/* In these, some words are names or patterns and not commands. */
#define WITH_DATA "for_statement case_statement case_item function_definition"
#define COMPOUND                                                                       \
    WITH_DATA                                                                          \
    " list pipeline redirected_statement negated_command subshell compound_statement " \
    "if_statement elif_clause else_clause while_statement c_style_for_statement do_group"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TSTree, ts_tree_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TSTreeCursor, ts_tree_cursor_delete)

static void read_command(fp_reader *in)
{
    const char *start = in->at;
    fp_read_simple_command(in);
    if (in->at == start) {
        fp_doubt_here(in, NOT_SHELL);
        in->at += *in->at != '\0';
    }
}

/* Only blanks and comments should lie between the grammar's tokens. */
static void move_to(fp_reader *in, const char *target)
{
    while (in->at < target && !in->origin.script->gave_up) {
        fp_skip_blanks(in);
        if (in->at >= target)
            return;
        if (*in->at == '\n') {
            fp_read_newline(in);
        } else if (*in->at == '#') {
            in->at = strchrnul(in->at, '\n');
        } else {
            fp_doubt_here(in, NOT_SHELL);
            read_command(in);
        }
    }
}

static bool is_structure_token(TSNode node, const char *end)
{
    const char *type = ts_node_type(node);
    return !ts_node_is_named(node) &&
           (fp_is_one_of(type, OPERATORS) ||
            (fp_is_one_of(type, FP_RESERVED_WORDS) && strchr(FP_METACHARACTERS, *end)));
}

/* Reads what starts at this node. True if its children come next. */
static bool enter(fp_reader *in, TSNode node, bool is_data)
{
    const char *type = ts_node_type(node), *end = in->text + ts_node_end_byte(node);
    if (g_str_equal(type, "ERROR")) {
        fp_doubt_here(in, NOT_SHELL);
        return true;
    }
    if (is_data) {
        fp_read_word(in, NULL, NULL);
    } else if (fp_is_arithmetic(in->at) && !fp_is_one_of(type, WITH_DATA)) {
        if (in->origin.is_other_shell)
            fp_doubt_here(in, "(( means something else to shells other than bash");
        fp_read_arithmetic(in);
    } else if (fp_is_one_of(type, COMPOUND)) {
        return true;
    } else if (g_str_equal(type, "comment") && *in->at == '#') {
        in->at = strchrnul(in->at, '\n');
    } else if (g_str_has_prefix(in->at, "[[") && strchr(FP_METACHARACTERS, in->at[2])) {
        fp_read_conditional(in);
    } else if (is_structure_token(node, end)) {
        /* Bash 5.2 prints a substitution and reads it again, and can lose this one on the way. */
        if (*in->at == ';' && in->has_document && in->origin.in_substitution)
            fp_doubt_here(in, "bash may drop a ; after a here-document inside $( )");
        in->at = end;
    } else {
        read_command(in);
    }
    return in->at < end;
}

static bool visit(fp_reader *in, TSNode node, bool is_data)
{
    const char *start = in->text + ts_node_start_byte(node);
    const char *end = in->text + ts_node_end_byte(node);
    move_to(in, start);
    if (start == end && start == in->at && ts_node_has_error(node))
        fp_doubt_here(in, NOT_SHELL);
    if (end <= in->at)
        return false;
    if (start == in->at)
        return enter(in, node, is_data);
    if (ts_node_child_count(node) == 0 || fp_is_one_of(ts_node_type(node), WITH_DATA " ERROR"))
        fp_doubt_here(in, NOT_SHELL);
    return true;
}

/* Without recursion: a list of n commands is a tree n deep. */
static void read_children(fp_reader *in, TSNode top)
{
    g_auto(TSTreeCursor) cursor = ts_tree_cursor_new(top);
    g_autoptr(GByteArray) holds_data = g_byte_array_new(); /* for each node above the cursor */
    for (bool descends = true; fp_may_go_on(&in->origin);) {
        const char *type = ts_node_type(ts_tree_cursor_current_node(&cursor));
        if (descends && ts_tree_cursor_goto_first_child(&cursor)) {
            g_byte_array_append(holds_data, &(guint8){ fp_is_one_of(type, WITH_DATA) }, 1);
        } else {
            for (; holds_data->len && !ts_tree_cursor_goto_next_sibling(&cursor);
                 g_byte_array_set_size(holds_data, holds_data->len - 1))
                ts_tree_cursor_goto_parent(&cursor);
            if (holds_data->len == 0)
                break;
        }
        const char *field = holds_data->data[holds_data->len - 1]
                                ? ts_tree_cursor_current_field_name(&cursor)
                                : NULL;
        descends = visit(in, ts_tree_cursor_current_node(&cursor),
                         field && fp_is_one_of(field, "name value variable"));
    }
}

static void read_node(fp_reader *in, TSNode node, const char *end)
{
    read_children(in, node);
    move_to(in, end);
    if (in->documents.length)
        fp_doubt_here(in, "a here-document has no body");
    g_queue_clear(&in->documents);
}

void fp_read_script(fp_origin origin, const char *text)
{
    origin.depth++;
    const char *refusal = fp_grammar_refusal(text);
    if (refusal) {
        fp_add_doubt(&origin, "the script", refusal);
        return;
    }
    g_autoptr(TSTree) tree =
        fp_may_go_on(&origin) ? fp_grammar_parse(text, origin.script->deadline) : NULL;
    if (!fp_may_go_on(&origin))
        return;
    if (!tree) {
        fp_add_doubt(&origin, text, NOT_SHELL);
        return;
    }
    fp_reader in = { origin, text, text, ts_tree_root_node(tree) };
    if (g_str_equal(ts_node_type(in.root), "ERROR"))
        fp_doubt_here(&in, NOT_SHELL);
    read_node(&in, in.root, text + strlen(text));
}

/* The grammar's substitution that starts here, or a null node. */
static TSNode find_substitution(const fp_reader *in)
{
    uint32_t offset = (uint32_t)(in->at - in->text);
    if (ts_node_is_null(in->root))
        return in->root;
    TSNode node = ts_node_named_descendant_for_byte_range(in->root, offset, offset + 2);
    bool is_it = ts_node_start_byte(node) == offset &&
                 fp_is_one_of(ts_node_type(node), "command_substitution process_substitution");
    return is_it ? node : (TSNode){ 0 };
}

/* The grammar misses some. Cut in the wrong place, the text is not a whole subshell: a doubt. */
static void read_missed_substitution(fp_reader *in, fp_origin inner)
{
    const char *closing = fp_closing_parenthesis(in->at + 1);
    if (!closing) {
        fp_doubt_here(in, "a parenthesis is left open");
        in->at += 2;
        return;
    }
    g_autofree char *subshell = g_strdup_printf("( %.*s", (int)(closing - in->at - 1), in->at + 2);
    fp_read_script(inner, subshell);
    in->at = closing + 1;
}

void fp_read_substitution(fp_reader *in)
{
    TSNode node = find_substitution(in);
    fp_reader inner = { in->origin, in->text, in->at + 2, in->root };
    inner.origin.in_substitution = true;
    inner.origin.depth++;
    if (!fp_may_go_on(&inner.origin)) {
        in->at += strlen(in->at);
    } else if (ts_node_is_null(node)) {
        read_missed_substitution(in, inner.origin);
    } else {
        const char *end = in->text + ts_node_end_byte(node);
        read_node(&inner, node, end);
        if (inner.at != end)
            fp_doubt_here(in, NOT_SHELL);
        in->at = inner.at;
    }
}
