#!/bin/sh
# Runs in an installer's sandbox as: install.sh TASK [LINE...]
# The lines are a requirements.txt or a package-lock.json. The task's product goes to stdout.
#
#   WANTED        clauses for the version of Python or Node, such as ">=3.9,<3.13"
#   PACKAGE_JSON  for npm
#   PLACE         where sandboxes will have the product
#   INDEX         a URL, or empty for the installer's own default
#   INDEX_SECRET  the placeholder of its password or token, or empty
#   INDEX_USER    whose password that is, as in a URL
#   SCRIPTS       not empty if packages may run their build and install scripts
set -eu
exec 3>&1 >&2
task=$1
shift
mkdir /tmp/work && cd /tmp/work
[ $# = 0 ] || printf '%s\n' "$@" >list

export PIP_CONFIG_FILE=/dev/null PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1 PIP_NO_CACHE_DIR=1 \
    PIP_PROGRESS_BAR=off PIP_RETRIES=2 UV_NO_CONFIG=1 UV_PYTHON_DOWNLOADS=never \
    UV_CACHE_DIR=/tmp/cache npm_config_cache=/tmp/cache npm_config_audit=false \
    npm_config_fund=false npm_config_update_notifier=false npm_config_logs_max=0 \
    npm_config_fetch_retry_mintimeout=500 npm_config_fetch_retry_maxtimeout=2000 NO_COLOR=1
if [ -n "$INDEX" ]; then
    host=${INDEX#*://}
    url=${INDEX%%://*}://${INDEX_USER:+$INDEX_USER:$INDEX_SECRET@}$host
    export PIP_INDEX_URL="$url" UV_INDEX_URL="$url" npm_config_registry="$INDEX"
    case $INDEX in http:*) export PIP_TRUSTED_HOST="${host%%/*}" ;; esac
fi
# A company's index is often signed by an authority that only the system knows. With a secret,
# the variable names a file that has those and the proxy's own.
roots=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
[ ! -s "$roots" ] || export SSL_CERT_FILE="$roots" PIP_CERT="$roots" NODE_EXTRA_CA_CERTS="$roots"

fail() {
    echo "$*"
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Whether a version meets WANTED. == and != look only at the parts that they name.
is_wanted() {
    awk -v have="$1" -v wanted="$WANTED" '
        function order(parts,    i) {
            for (i = 1; i <= parts; i++)
                if (mine[i] + 0 != theirs[i] + 0)
                    return mine[i] + 0 < theirs[i] + 0 ? -1 : 1
            return 0
        }
        BEGIN {
            split(have, mine, ".")
            for (c = split(wanted, clauses, ","); c > 0; c--) {
                at = match(clauses[c], /[0-9]/)
                sign = substr(clauses[c], 1, at - 1)
                named = split(substr(clauses[c], at), theirs, ".")
                if (sign == "==" ? order(named) != 0 : sign == "!=" ? order(named) == 0 : \
                    sign == "~=" ? order(3) < 0 || order(named - 1) != 0 : \
                    index(sign, substr("<=>", order(3) + 2, 1)) == 0)
                    exit 1
            }
        }'
}

list_pythons() (
    command -v python3 || true
    IFS=:
    for folder in $PATH; do
        printf '%s\n' "$folder"/python3.[0-9][0-9] "$folder"/python3.[0-9]
    done
    printf '%s\n' "$HOME"/.local/share/uv/python/*/bin/python3 "$HOME"/.pyenv/versions/*/bin/python3
)

# Sets $python to the interpreter itself, where PATH may have a shim or a virtual environment.
find_python() {
    seen=
    list_pythons >candidates
    while read -r candidate; do
        found=$("$candidate" -Ic 'import os, sys
print("%d.%d.%d" % sys.version_info[:3], os.path.realpath(sys._base_executable))' \
            2>/dev/null </dev/null) || continue
        python=${found#* }
        ! is_wanted "${found%% *}" || return 0
        case "$seen " in *" ${found%% *} "*) ;; *) seen="$seen ${found%% *}" ;; esac
    done <candidates
    fail "the skill needs Python${WANTED:+ }$WANTED, and there is${seen:+ only}${seen:- none};" \
        "install it, as with \`uv python install\`"
}

# Makes the environment `out`. Where the interpreter has a recent pip, that spares it a copy.
make_venv() {
    find_python
    if has uv; then
        uv venv --quiet --python "$python" out
    elif "$python" -m venv --without-pip out && [ -e list ] &&
        ! "$python" -m pip --python out/bin/python --version >/dev/null 2>&1; then
        "$python" -m venv out
    fi
}

run_pip() {
    if [ -e out/bin/pip ]; then
        out/bin/python -m pip "$@"
    else
        "$python" -m pip --python out/bin/python "$@"
    fi
}

# Adds the options that keep a package from running code, and that make hashes binding.
carefully() {
    [ -n "$SCRIPTS" ] || set -- "$@" --only-binary :all:
    if [ "$task" = install_python ] && grep -q ' --hash=' list; then
        set -- "$@" --require-hashes
    fi
    "$@" && return
    [ -n "$SCRIPTS" ] || echo 'a package that has no wheel needs "forkpen env set --allow-scripts"'
    exit 1
}

# In what a sandbox will only read, all must be readable, whoever owns it.
hand_over() {
    chmod -R u+rwX,go+rX,go-w "$1"
    tar -C "$1" -cf - . >&3
}

install_python() {
    make_venv
    if [ -e list ] && has uv; then
        carefully uv pip install --python out/bin/python --compile-bytecode -r list
    elif [ -e list ]; then
        carefully run_pip install --no-warn-script-location -r list
    fi
    find out/bin -type f -exec sh -c 'grep -lIF "$0" "$@" || true' "$PWD/out" {} + |
        while read -r script; do sed -i "s|$PWD/out|$PLACE|g" "$script"; done
    hand_over out
}

resolve_python() {
    make_venv
    if has uv; then
        carefully uv pip compile --quiet --python out/bin/python --generate-hashes --no-header \
            --no-annotate list -o pinned
        if ! grep -q -e --hash=md5: pinned; then
            cat pinned >&3
            return
        fi
        echo 'the index gives MD5 hashes, so locking needs pip'
    fi
    carefully run_pip install --dry-run --ignore-installed --report report.json -r list
    # Both installers pass on whichever hash the index gives.
    if grep -qE '"hash": "(md5|sha1|sha224|sha384|sha512)=' report.json; then
        carefully run_pip download --dest files -r list
    fi
    "$python" -Ic 'import hashlib, json, urllib.parse
def sha256(source):
    file = source["archive_info"]
    given = file.get("hashes") or dict([file["hash"].split("=")])
    name = urllib.parse.unquote(urllib.parse.urlsplit(source["url"]).path.split("/")[-1])
    return given.get("sha256") or hashlib.sha256(open("files/" + name, "rb").read()).hexdigest()
for each in json.load(open("report.json"))["install"]:
    about, digest = each["metadata"], sha256(each["download_info"])
    print("%s==%s --hash=sha256:%s" % (about["name"], about["version"], digest))' >&3
}

prepare_npm() {
    has node || fail "the skill needs Node, which is not on PATH; install it"
    found=$(node --version)
    is_wanted "${found#v}" || fail "the skill needs Node $WANTED, and PATH has $found; install it"
    printf '%s\n' "$PACKAGE_JSON" >package.json
    [ -z "$INDEX_SECRET" ] || printf '//%s/:_authToken=%s\n' "${host%%/*}" "$INDEX_SECRET" >.npmrc
    # npm 12 refuses a file outside the registry's own path. The proxy decides what is in reach.
    export npm_config_allow_remote=all
    # To take a package from git, npm would run its scripts whatever it was told.
    [ -n "$SCRIPTS" ] || export npm_config_ignore_scripts=true npm_config_git=/bin/false
    # From version 12 on, npm skips the scripts of every package that was not approved by name.
    [ -z "$SCRIPTS" ] || export npm_config_dangerously_allow_all_scripts=true
}

install_npm() {
    prepare_npm
    if [ -e list ]; then
        mv list package-lock.json
        npm ci
    else
        npm install --no-package-lock
    fi
    mkdir -p node_modules
    hand_over node_modules
}

resolve_npm() {
    prepare_npm
    npm install --package-lock-only --lockfile-version 3 --omit-lockfile-registry-resolved
    cat package-lock.json >&3
}

"$task"
