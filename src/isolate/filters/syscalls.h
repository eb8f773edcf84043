/* Every system call that a sandbox knows of. One that is not named here answers ENOSYS. */
#pragma once

/* clang-format off */

static const char ordinary_calls[] =
    /* files */
    "access cachestat chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 "
    "faccessat faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat "
    "fcntl fdatasync fgetxattr flistxattr flock fremovexattr fsetxattr fstat fstatfs fsync "
    "ftruncate futimesat getcwd getdents getdents64 getxattr inotify_add_watch inotify_init "
    "inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup "
    "io_submit ioctl lchown lgetxattr link linkat listxattr llistxattr lremovexattr lseek "
    "lsetxattr lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 "
    "preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv removexattr "
    "rename renameat renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat "
    "sync sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes "
    "vmsplice write writev "
    /* memory */
    "brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 "
    "mlockall mmap mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free "
    "pkey_mprotect set_mempolicy "
    /* processes */
    "arch_prctl capget capset clone execve execveat exit exit_group fork get_robust_list getcpu "
    "getegid geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getresgid "
    "getresuid getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set kcmp "
    "landlock_add_rule landlock_create_ruleset landlock_restrict_self personality pidfd_getfd "
    "pidfd_open prctl prlimit64 process_vm_readv process_vm_writev ptrace rseq "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield seccomp set_robust_list set_tid_address setfsgid setfsuid "
    "setgid setgroups setpgid setpriority setregid setresgid setresuid setreuid setrlimit setsid "
    "setuid unshare vfork wait4 waitid "
    /* signals, time and waiting */
    "alarm clock_getres clock_gettime clock_nanosleep epoll_create epoll_create1 epoll_ctl "
    "epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 futex futex_requeue futex_wait "
    "futex_waitv futex_wake getitimer getrandom gettimeofday kill nanosleep pause "
    "pidfd_send_signal poll ppoll pselect6 restart_syscall rt_sigaction rt_sigpending "
    "rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo "
    "select setitimer sigaltstack signalfd signalfd4 sysinfo tgkill time timer_create timer_delete "
    "timer_getoverrun timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime "
    "times tkill uname "
    /* sockets and IPC */
    "accept accept4 bind connect getpeername getsockname getsockopt listen mq_getsetattr mq_notify "
    "mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd recvfrom recvmmsg "
    "recvmsg semctl semget semop semtimedop sendmmsg sendmsg sendto setsockopt shmat shmctl shmdt "
    "shmget shutdown socket socketpair "
    /* the same in 32-bit programs */
    "_llseek _newselect arm_fadvise64_64 arm_sync_file_range breakpoint cacheflush chown32 "
    "clock_getres_time64 clock_gettime64 clock_nanosleep_time64 fadvise64_64 fchown32 fcntl64 "
    "fstat64 fstatat64 fstatfs64 ftruncate64 futex_time64 get_thread_area get_tls getegid32 "
    "geteuid32 getgid32 getgroups32 getresgid32 getresuid32 getuid32 lchown32 lstat64 mmap2 "
    "mq_timedreceive_time64 mq_timedsend_time64 ppoll_time64 pselect6_time64 recv recvmmsg_time64 "
    "rt_sigtimedwait_time64 semtimedop_time64 send sendfile64 set_thread_area set_tls setgid32 "
    "setresgid32 setresuid32 setuid32 sigaction sigprocmask sigreturn stat64 statfs64 "
    "timer_gettime64 timer_settime64 timerfd_gettime64 timerfd_settime64 truncate64 ugetrlimit "
    "utimensat_time64 waitpid";

/* Init needs these to build a sandbox. They answer EPERM once it is sealed. */
static const char setup_calls[] = "fspick mount move_mount open_tree pivot_root sethostname umount2";

/* Large attack surfaces and machine-wide settings. They answer EPERM. */
static const char dangerous_calls[] =
    "acct add_key adjtimex bpf chroot clock_adjtime clock_settime delete_module fanotify_init "
    "fanotify_mark finit_module fsconfig fsmount fsopen init_module io_uring_enter "
    "io_uring_register io_uring_setup ioperm iopl kexec_file_load kexec_load keyctl migrate_pages "
    "modify_ldt mount_setattr move_pages name_to_handle_at open_by_handle_at "
    "perf_event_open quotactl quotactl_fd reboot request_key setdomainname setns "
    "settimeofday swapoff swapon syslog umount userfaultfd vhangup";

/* clang-format on */
