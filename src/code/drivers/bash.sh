# Runs bash for run_code; see code/protocol.h. The code is sourced at the top level, so that what it
# declares is global.
# shellcheck shell=bash disable=SC2154,SC2016,SC2043

__forkpen_receive() {
    local LC_ALL=C size request
    builtin read -r -N 8 -u "$1" size && builtin read -r -N "$((16#$size))" -u "$1" request &&
        builtin eval "$request"
}

__forkpen_say() {
    builtin printf '%s={"type":"%s","status":%d}\n' "$__forkpen_mark" "$1" "${2-0}"
}

if (($# == 0)); then
    __forkpen_receive 0 || exit
    __forkpen_say started
    # shellcheck source=/dev/null
    . /dev/fd/63 63<<<"$__forkpen_code"
    exit
fi

# Under extdebug, status 2 from a DEBUG trap returns from a function or a sourced file.
__forkpen_unwind() {
    ((${#BASH_SOURCE[@]} == 1)) || return 2
}

set --
__forkpen_trace=
exec {__forkpen_in}<&0 {__forkpen_out}>&1 {__forkpen_err}>&2 </dev/null
trap : INT
while __forkpen_receive "$__forkpen_in"; do
    __forkpen_stopped=
    trap '__forkpen_stopped=130; shopt -s extdebug; trap __forkpen_unwind DEBUG' INT
    __forkpen_say started >&"$__forkpen_out"
    # A stray break or continue ends only this loop.
    for __forkpen_status in 1; do
        [[ -z $__forkpen_folder ]] || builtin cd -- "$__forkpen_folder" || break
        builtin eval "$__forkpen_env"'. /dev/fd/63' 63<<<"$__forkpen_trace$__forkpen_code"
        # Tracing is for the code alone.
        { __forkpen_status=$? __forkpen_trace=${-//[^x]/} && set +x; } 2>/dev/null
        __forkpen_trace=${__forkpen_trace:+set -x; }
    done
    trap : INT
    [[ -z $__forkpen_stopped ]] || { trap - DEBUG && shopt -u extdebug; }
    __forkpen_say "done" "${__forkpen_stopped:-$__forkpen_status}" >&"$__forkpen_err"
    __forkpen_say "done" "${__forkpen_stopped:-$__forkpen_status}" >&"$__forkpen_out"
done
