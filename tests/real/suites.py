"""How each Debian source package is built and tested, and what is known to differ in a sandbox."""

import re
from dataclasses import dataclass, field


@dataclass
class Suite:
    script: str
    results: object  # from the script's output to pairs of a test and its outcome
    at_least: int  # passes outside, so that two broken builds do not count as equal
    differences: dict = field(default_factory=dict)  # (outside, inside); docs/testing.md says why


def libuv_results(output):
    for failed, name, skipped in re.findall(r"^(not )?ok 1 - (\w+)( # SKIP)?", output, re.M):
        yield name, "fail" if failed else "skip" if skipped else "pass"


def rsync_results(output):
    for outcome, name in re.findall(r"^(PASS|SKIP|XFAIL|FAIL) +(\S+)", output, re.M):
        yield name, outcome.lower()


def pytest_results(output):
    for name, outcome in re.findall(r"^(tests/\S+) (PASS|SKIP|XFAIL|FAIL|ERROR)", output, re.M):
        yield name, outcome.lower()


def prove_results(output):
    for file, lines in re.findall(r"^(t/\S+) \.+ *\n(.*?)(?=^t/|\Z)", output, re.M | re.S):
        for failed, number, rest in re.findall(r"^(not )?ok (\d+)(.*)", lines, re.M):
            yield f"{file} {number}", "fail" if failed else "skip" if "# skip" in rest else "pass"


# These send to, or look up, hosts other than this one.
LIBUV_LEFT_OUT = ("getaddrinfo_fail.*|threadpool_cancel_get.*|tcp_close_while_connecting|"
                  "tcp_connect_timeout|udp_connect6?|udp_multicast_.*|udp_send_hang_loop")

# Debian's build leaves out all but the last, whose signal handler can print within another print.
PEXPECT_LEFT_OUT = ("pxssh or replwrap or test_before_across_chunks or test_spawn_uses_env or "
                    "test_setwinsize")

SUITES = {
    "libuv1": Suite(
        f"""cmake -S . -B out -G Ninja -DBUILD_TESTING=ON
            ninja -C out -j "$(nproc)" uv_run_tests_a
            export RES_OPTIONS=attempts:0 UV_TEST_TIMEOUT_MULTIPLIER=4
            names=$(out/uv_run_tests_a --list | cut -d ' ' -f 1 | grep -vxE '{LIBUV_LEFT_OUT}')
            for name in $names; do out/uv_run_tests_a $name || true; done""",
        libuv_results, 350),
    "rsync": Suite(
        """./configure CFLAGS=-O0 --disable-md2man --disable-openssl --disable-xxhash \\
               --disable-zstd --disable-lz4
           make reconfigure; make -j "$(nproc)"
           make check || true
           rm -rf testtmp/acls-default  # which stays if that test fails""",
        rsync_results, 40,
        {"acls": ("pass", "skip"), "acls-default": ("pass", "fail"),
         "daemon-chroot-acl": ("pass", "skip")}),
    "pexpect": Suite(
        f"""python3 setup.py build
            TRAVIS=1 python3 -m pytest -v --color=no -k 'not ({PEXPECT_LEFT_OUT})' tests || true""",
        pytest_results, 200),
    "libpath-tiny-perl": Suite(
        "perl Makefile.PL; make; make test TEST_VERBOSE=1 || true",
        prove_results, 1500),
}
