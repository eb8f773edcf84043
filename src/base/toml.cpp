/* The only C++ in forkpen: Debian has no C library for TOML. No exception leaves this file. */
#include <cmath>
#include <glib.h>
#include <sstream>
#include <toml++/toml.h>

extern "C" {
#include "base/toml.h"
}

namespace
{

constexpr int DEEPEST = 32;

/* Where the string that opens at `at` ends, or the text if it does not. */
size_t skip_string(std::string_view text, size_t at)
{
    const char quote = text[at];
    const std::string_view triple = quote == '"' ? R"(""")" : "'''";
    const std::string_view mark = text.substr(at, 3) == triple ? triple : triple.substr(0, 1);
    for (at += mark.size(); at < text.size(); at += quote == '"' && text[at] == '\\' ? 2 : 1)
        if (text.substr(at, mark.size()) == mark)
            return mark == triple ? text.find_first_not_of(quote, at) : at + 1;
    return text.size();
}

/* toml++ recurses once for each part of a dotted key, and sets no limit. */
bool is_too_deep(std::string_view text)
{
    int brackets = 0, dots = 0;
    for (size_t at = 0; at < text.size() && brackets <= DEEPEST && dots <= DEEPEST;) {
        const char c = text[at];
        brackets += (c == '[' || c == '{') - (c == ']' || c == '}');
        dots = c == '=' || c == ',' || c == '\n' ? 0 : dots + (c == '.');
        at = c == '"' || c == '\'' ? skip_string(text, at)
             : c == '#'            ? text.find('\n', at)
                                   : at + 1;
    }
    return brackets > DEEPEST || dots > DEEPEST;
}

json_t *to_json(const toml::node &node)
{
    if (const auto *table = node.as_table()) {
        json_t *object = json_object();
        for (const auto &[key, value] : *table)
            json_object_setn_new(object, key.data(), key.length(), to_json(value));
        return object;
    }
    if (const auto *items = node.as_array()) {
        json_t *array = json_array();
        for (const auto &item : *items)
            json_array_append_new(array, to_json(item));
        return array;
    }
    if (const auto *string = node.as_string())
        return json_stringn((*string)->data(), (*string)->size());
    if (const auto *integer = node.as_integer())
        return json_integer(**integer);
    if (const auto *flag = node.as_boolean())
        return json_boolean(**flag);
    if (const auto *real = node.as_floating_point(); real && std::isfinite(**real))
        return json_real(**real);
    std::ostringstream text;
    text << toml::node_view(node);
    return json_string(text.str().c_str());
}

} // namespace

json_t *fp_toml_parse(const char *text, size_t size, fp_error *err)
{
    if (size > FP_LARGEST_TOML || is_too_deep({ text, size })) {
        fp_error_set(err, FP_TOO_LARGE, "it is over 1 MiB, or nested more than %d deep", DEEPEST);
        return nullptr;
    }
    try {
        return to_json(toml::parse(std::string_view(text, size)));
    } catch (const toml::parse_error &failure) {
        fp_error_set(err, FP_INVALID_ARGS, "line %u: %s", failure.source().begin.line,
                     failure.what());
    } catch (const std::exception &failure) {
        fp_error_set(err, FP_UNAVAILABLE, "cannot read TOML: %s", failure.what());
    }
    return nullptr;
}
