#!/bin/bash
# Runs as root inside the guest, from suite.service.
set -uo pipefail

cd /opt/tests/e2e && cp ../vm/test_*.py . || exit
mapfile -d '' users </opt/users
mapfile -d '' arguments </opt/arguments
status=0

# test_as USER PYTEST ARGUMENT...
test_as() {
    local pytest=(python3 -B -m pytest -q -ra --color=no --tb=short -p no:cacheprovider "${@:2}")
    echo "== $1 on Linux $(uname -r)"
    if [ "$1" = sessionless ]; then
        setpriv --reuid 61234 --regid 61234 --clear-groups "${pytest[@]}" \
            --deselect tests/e2e/test_guest.py
    else
        # A login, so that the tests start in a session's scope as they would from a terminal.
        runuser --login "$1" --command "cd $PWD && ${pytest[*]@Q}"
    fi </dev/null | cat
    # pytest's 5 says that no test was left for this user.
    case $? in 0 | 5) ;; *) status=1 ;; esac
}

# Swap is there to show that it does not stretch a memory limit.
fallocate -l 512M /swap && chmod 600 /swap && mkswap -q /swap && swapon /swap || exit
systemctl start systemd-user-sessions.service user@1000.service || exit

if ((${#arguments[@]})); then
    for user in "${users[@]}"; do test_as "$user" "${arguments[@]}"; done
else
    for user in "${users[@]}"; do test_as "$user" test_{limits,doctor,isolation,guest}.py; done
    mapfile -t features < <(grep ^test_ ../vm/features)
    test_as tester "${features[@]}"
fi

[ "$status" = 0 ] && echo 'guest suite passed' || echo 'guest suite failed'
sleep 1 # the serial line drains before the power goes
