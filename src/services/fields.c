#include "services/fields.h"

#include "base/units.h"
#include "services/reach.h"

#define MASK "********"

enum {
    LONGEST_VALUE = 16 << 10
};

static const fp_field lending = {
    FP_LENDS_ENVIRONMENT, FP_FIELD_BOOLEAN,
    "For a tenant: take what is not set from the server's environment", .administrators = true
};

const fp_field *fp_field_at(const fp_service_kind *kind, size_t index)
{
    size_t count = 0;
    bool has_variable = false;
    const fp_field *fields = kind->find_fields ? kind->find_fields(kind) : kind->fields;
    for (; fields && fields[count].name; count++)
        has_variable |= fields[count].variable != NULL;
    return index < count ? &fields[index] : index == count && has_variable ? &lending : NULL;
}

const fp_field *fp_field_named(const fp_service_kind *kind, const char *name)
{
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(kind, i)) && strcmp(field->name, name) != 0;)
        i++;
    return field;
}

bool fp_field_is_administrators(const fp_field *field)
{
    return field->administrators || field->type == FP_FIELD_PATH;
}

const char *fp_service_text(const fp_service *service, const char *field)
{
    return json_string_value(json_object_get(service->values, field));
}

bool fp_service_boolean(const fp_service *service, const char *field)
{
    return g_strcmp0(fp_service_text(service, field), "true") == 0;
}

int64_t fp_service_number(const fp_service *service, const char *field)
{
    fp_error ignored;
    int64_t number = 0;
    const char *text = fp_service_text(service, field);
    return text && fp_parse_size(text, &number, &ignored) == 0 ? number : 0;
}

int fp_url_destination(const char *url, fp_destination *to, fp_error *err)
{
    /* Narrow enough that no two parsers can find different hosts in it. */
    g_autoptr(GRegex) form = g_regex_new("^http(s?)://([][A-Za-z0-9._:-]+)(/[A-Za-z0-9._~%/-]*)?$",
                                         G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, url, 0, &match))
        return fp_fail(err, FP_INVALID_ARGS,
                       "give a URL such as https://example.org:8443, with no user or query");
    g_autofree char *secure = g_match_info_fetch(match, 1), *host = g_match_info_fetch(match, 2);
    return fp_destination_parse(host, *secure ? 443 : 80, to, err);
}

static int check_place(const fp_service *service, const fp_field *field, const char *value,
                       fp_error *err)
{
    fp_destination to;
    if (field->type == FP_FIELD_URL && g_str_has_suffix(value, "/"))
        return fp_fail(err, FP_INVALID_ARGS, "leave out the final slash");
    if ((field->type == FP_FIELD_URL ? fp_url_destination(value, &to, err)
                                     : fp_destination_parse(value, 0, &to, err)) < 0)
        return -1;
    return to.is_address ? fp_service_check_address(service, &to.address, err) : 0;
}

static bool is_text(const char *value, const char *allowed_controls)
{
    for (const char *at = value; *at; at++)
        if (g_ascii_iscntrl(*at) && !strchr(allowed_controls, *at))
            return false;
    return *value && strlen(value) <= LONGEST_VALUE && g_utf8_validate(value, -1, NULL);
}

static int check_type(const fp_service *service, const fp_field *field, const char *value,
                      fp_error *err)
{
    int64_t size;
    bool has_lines = field->type == FP_FIELD_LINES;
    if (!is_text(value, has_lines ? "\t\r\n" : ""))
        return fp_fail(err, FP_INVALID_ARGS, "give %s, of 1 to %d bytes",
                       has_lines ? "text" : "one line of text", LONGEST_VALUE);
    switch (field->type) {
    case FP_FIELD_BOOLEAN:
        return g_str_equal(value, "true") || g_str_equal(value, "false")
                   ? 0
                   : fp_fail(err, FP_INVALID_ARGS, "give true or false");
    case FP_FIELD_INTEGER:
        return g_ascii_string_to_unsigned(value, 10, 0, FP_LARGEST_SIZE, NULL, NULL)
                   ? 0
                   : fp_fail(err, FP_INVALID_ARGS, "give a whole number, 0 or more");
    case FP_FIELD_SIZE:
        return fp_parse_size(value, &size, err);
    case FP_FIELD_PATH:
        return *value == '/' ? 0 : fp_fail(err, FP_INVALID_ARGS, "give an absolute path");
    case FP_FIELD_HOST:
    case FP_FIELD_URL:
        return check_place(service, field, value, err);
    default:
        return 0;
    }
}

static int check_value(const fp_service *service, const char *name, const char *value,
                       fp_error *err)
{
    const fp_field *field = fp_field_named(service->kind, name);
    if (!field)
        return fp_fail(err, FP_INVALID_ARGS,
                       "%s has no setting '%.40s'; `forkpen provider kinds %s` lists them",
                       service->kind->name, name, service->kind->name);
    if (fp_field_is_administrators(field) && !service->is_trusted)
        return fp_fail(err, FP_DENIED, "'%s' uses the host, so only the administrator may set it",
                       name);
    return check_type(service, field, value, err) < 0 ? fp_fail_prefix(err, "'%s'", name) : 0;
}

static bool has_environment(const fp_service *service)
{
    return !service->tenant || fp_service_boolean(service, FP_LENDS_ENVIRONMENT);
}

static int fail_missing(const fp_service *service, const fp_field *field, bool may_borrow,
                        fp_error *err)
{
    if (!may_borrow)
        return fp_fail(err, FP_MISSING_ARGS, "%s needs the setting '%s'", service->name,
                       field->name);
    return fp_fail(err, FP_MISSING_ARGS, "%s needs the setting '%s', or the variable %s%s",
                   service->name, field->name, field->variable,
                   service->tenant ? " in the server" : "");
}

/* A stored key with the environment's token, or the reverse, would be nobody's credentials. */
static bool has_stored_secret(const fp_service *service)
{
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(service->kind, i)); i++)
        if (field->secret && fp_service_text(service, field->name))
            return true;
    return false;
}

static bool can_borrow(const fp_service *service, const fp_field *field, bool has_secret)
{
    return field->variable && has_environment(service) && !(field->secret && has_secret);
}

int fp_fields_check(const fp_service *service, fp_error *err)
{
    if (service->kind->administrators && !service->is_trusted)
        return fp_fail(err, FP_DENIED,
                       "%s uses the server's own machine, so only the administrator may add it",
                       service->kind->name);
    const char *name;
    json_t *value;
    json_object_foreach (service->values, name, value)
        if (check_value(service, name, json_string_value(value), err) < 0)
            return -1;
    g_autoptr(json_t) values = json_copy(service->values);
    bool is_whole = true, has_secret = has_stored_secret(service);
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(service->kind, i)); i++) {
        if (json_object_get(values, field->name))
            continue;
        if (field->fallback)
            json_object_set_new(values, field->name, json_string(field->fallback));
        else if (field->required && !can_borrow(service, field, has_secret))
            return fail_missing(service, field, false, err);
        else if (field->required)
            is_whole = false;
    }
    fp_service whole = *service;
    whole.values = values;
    return is_whole && service->kind->check ? service->kind->check(&whole, err) : 0;
}

const char *fp_field_variable_in(const fp_field *field, char **environment)
{
    const char *const names[] = { field->variable, field->other_variable, NULL };
    for (const char *const *name = names; *name; name++) {
        const char *value = g_environ_getenv(environment, *name);
        if (value && *value)
            return *name;
    }
    return NULL;
}

int fp_fields_complete(fp_service *service, char **environment, fp_error *err)
{
    char **source = environment && !service->tenant ? environment : environ;
    bool has_secret = has_stored_secret(service);
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(service->kind, i)); i++) {
        if (fp_service_text(service, field->name))
            continue;
        bool borrows = can_borrow(service, field, has_secret);
        const char *variable = borrows ? fp_field_variable_in(field, source) : NULL;
        const char *value = variable ? g_environ_getenv(source, variable) : field->fallback;
        if (variable && check_type(service, field, value, err) < 0)
            return fp_fail_prefix(err, "the variable %s", variable);
        if (value)
            json_object_set_new(service->values, field->name, json_string(value));
        else if (field->required)
            return fail_missing(service, field, borrows, err);
    }
    return service->kind->check ? service->kind->check(service, err) : 0;
}

json_t *fp_fields_masked(const fp_service *service, bool for_administrator)
{
    json_t *shown = json_object();
    const fp_field *field;
    for (size_t i = 0; (field = fp_field_at(service->kind, i)); i++) {
        const char *value = fp_service_text(service, field->name);
        bool is_hidden = field->secret || (fp_field_is_administrators(field) && !for_administrator);
        if (value)
            json_object_set_new(shown, field->name, json_string(is_hidden ? MASK : value));
    }
    return shown;
}
