#!/bin/bash
# Runs as root inside the guest, from suite.service.
set -uo pipefail

cd /opt/tests/e2e && cp ../vm/test_*.py . || exit
mapfile -d '' arguments </opt/arguments
pytest=(python3 -B -m pytest -q -ra --color=no --tb=short -p no:cacheprovider "${arguments[@]}")
status=0

# Swap is there to show that it does not stretch a memory limit.
fallocate -l 512M /swap && chmod 600 /swap && mkswap -q /swap && swapon /swap || exit
systemctl start systemd-user-sessions.service user@1000.service || exit

for user in root tester; do
    echo "== $user on Linux $(uname -r)"
    # A login, so that the tests start in a session's scope as they would from a terminal.
    runuser --login "$user" --command "cd $PWD && ${pytest[*]@Q}" </dev/null | cat || status=1
done

echo "== a user with no session, and so no cgroups"
setpriv --reuid 61234 --regid 61234 --clear-groups "${pytest[@]}" --deselect tests/e2e/test_guest.py \
    </dev/null | cat
# pytest's 5 says that no test was left to run.
case $? in 0 | 5) ;; *) status=1 ;; esac

[ "$status" = 0 ] && echo 'guest suite passed' || echo 'guest suite failed'
sleep 1 # the serial line drains before the power goes
