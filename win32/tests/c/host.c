/* What a host process may do to the library: exit, signal, restrict it, and change the time. */
#include "posix.h"
#include <spawn.h>
#include <time.h>

static VOID CALLBACK spin(PTP_CALLBACK_INSTANCE i, PVOID p) { on_simple(i, p); for (;;) SwitchToThread(); }
static VOID CALLBACK resubmit(PTP_CALLBACK_INSTANCE i, PVOID c, PTP_WORK w) { (void)i, (void)c; CloseHandle(auto_event()); SubmitThreadpoolWork(w); }
static VOID CALLBACK exit_process(PTP_CALLBACK_INSTANCE i, PVOID c) { (void)i, (void)c; exit(0); }
static int get_busy(void)
{
    static OVERLAPPED ov;
    static char byte;
    probe *blocked = gated_probe(), *others = new_probe();
    duct d = new_duct();
    IN_CHILD(TrySubmitThreadpoolCallback(on_simple, blocked, NULL) && TrySubmitThreadpoolCallback(spin, others, NULL));
    IN_CHILD(called(blocked, 1) && called(others, 1));
    SubmitThreadpoolWork(CreateThreadpoolWork(resubmit, NULL, NULL));
    SetThreadpoolTimer(CreateThreadpoolTimer(on_timer, others, NULL), IN_MS(1), 1, 0);
    StartThreadpoolIo(CreateThreadpoolIo(d.server, on_io, others, NULL));
    IN_CHILD(pending(ReadFile(d.server, &byte, 1, NULL, &ov)) && called(others, 3));
    return 0;
}
static void use_the_pool_at_exit(void) { if (exercise(NULL)) _exit(2); }
static int exit_when_busy(void) { atexit(use_the_pool_at_exit); exit(get_busy()); }
static int exit_in_a_callback(void)
{
    IN_CHILD(!get_busy() && TrySubmitThreadpoolCallback(exit_process, NULL, NULL));
    for (;;) pause();
}
static void exit_does_not_wait_for_callbacks(void)
{
    if (IS_SANITIZED) return skip("sanitizers do not survive a fork among threads");
    in_child(exit_when_busy);
    in_child(exit_in_a_callback);
}
/* The case ends, and with it `main`. */
static void main_returns_while_callbacks_are_blocked_and_running(void)
{
    SAME(get_busy(), 0);
    alarm(2 * PATIENCE / 1000);
}

static VOID CALLBACK note_mask(PTP_CALLBACK_INSTANCE i, PVOID p)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    record(p, (struct seen){ .instance = i, .result = (DWORD)(sigismember(&mask, SIGUSR2) + 2 * sigismember(&mask, SIGTERM)) });
}
static void threads_have_their_creators_signal_mask(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    for (int is_blocked = 0; is_blocked < 2; is_blocked++) {
        probe *p = new_probe();
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        rig r = new_rig(1);
        CHECK(TrySubmitThreadpoolCallback(note_mask, p, &r.env) && called(p, 1));
        SAME(p->last.result, is_blocked);
        sigaddset(&mask, SIGUSR2);
    }
}

static VOID CALLBACK start_child(PTP_CALLBACK_INSTANCE i, PVOID p)
{
    extern char **environ;
    pid_t child = 0;
    posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){ "sleep", "20", NULL }, environ);
    record(p, (struct seen){ .instance = i, .result = (DWORD)child });
}
static void child_started_by_a_callback_can_be_ended(void)
{
    probe *p = new_probe();
    CHECK(TrySubmitThreadpoolCallback(start_child, p, NULL) && called(p, 1));
    pid_t child = (pid_t)p->last.result;
    CHECK(child > 0 && kill(child, SIGTERM) == 0);
    SAME(WTERMSIG(status_of(child)), SIGTERM);
}

static void closed_reader_raises_no_sigpipe(void)
{
    signal(SIGPIPE, SIG_DFL);
    for (int is_overlapped = 0; is_overlapped < 2; is_overlapped++) {
        OVERLAPPED ov = { 0 };
        int ends[2];
        SAME(pipe(ends), 0);
        HANDLE writer = ThreadwellHandleFromFd(ends[1], is_overlapped ? FILE_FLAG_OVERLAPPED : 0);
        close(ends[0]);
        DWORD written;
        CHECK(!WriteFile(writer, "x", 1, NULL, &ov));
        /* Where a pipe has no call that cannot block, a thread makes the write, and it ends as a pending one does. */
        BOOL is_pending = is_overlapped && GetLastError() == ERROR_IO_PENDING;
        if (is_pending) CHECK(!GetOverlappedResult(writer, &ov, &written, TRUE));
        SAME(GetLastError(), is_pending ? ERROR_BROKEN_PIPE : ERROR_NO_DATA);
    }
}

static DWORD WINAPI start_reading(LPVOID pipe)
{
    static OVERLAPPED ov;
    static char byte;
    return pending(ReadFile(pipe, &byte, 1, NULL, &ov));
}
static void request_outlives_the_thread_that_started_it(void)
{
    duct d = new_duct();
    probe *p = new_probe();
    StartThreadpoolIo(CreateThreadpoolIo(d.server, on_io, p, NULL));
    CHECK(on_another_thread(start_reading, d.server) && silent(p) && put(d.client, "x") && called(p, 1));
    CHECK(p->last.result == NO_ERROR && p->last.bytes == 1);
}

#ifdef __linux__
static LONG volatile signals, is_over;
static void count_signal(int number) { (void)number; InterlockedIncrement(&signals); }
static DWORD WINAPI signal_own_threads(LPVOID unused)
{
    for (; !peek(&is_over); usleep(200)) {
        DIR *threads = opendir("/proc/self/task");
        for (struct dirent *thread; (thread = readdir(threads));)
            if (atoi(thread->d_name) > 0) syscall(SYS_tgkill, getpid(), atoi(thread->d_name), SIGUSR1);
        closedir(threads);
    }
    return unused != NULL;
}
static void signals_to_every_thread_disturb_nothing(void)
{
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    HANDLE sender = spawn(signal_own_threads, NULL), never = auto_event();
    for (int round = 0; round < 10 || peek(&signals) < 200; round++) SAME(exercise(NULL), 0);
    ULONGLONG start = GetTickCount64();
    Sleep(QUIET);
    CHECK(not_yet(never) && GetTickCount64() - start + SLACK >= 2 * QUIET);
    InterlockedIncrement(&is_over);
    CHECK(soon(sender));
}

static void everything_works_with_io_uring_denied(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { COUNT_OF(rules), rules };
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    SAME(exercise(NULL), 0);
}

static void everything_works_without_proc(void)
{
    probe *p = gated_probe();
    if (!cover("/proc")) return skip("this system allows no private mounts");
    CHECK(access("/proc/self", F_OK) != 0);
    SAME(exercise(NULL), 0);
    for (int i = 0; i < 20; i++) CHECK(TrySubmitThreadpoolCallback(on_simple, p, NULL));
    CHECK(called(p, 20) && SetEvent(p->gate));
}

/* The library reads the time through this. The system's own clock is left alone. */
static LONG volatile seconds_ahead;
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) time->tv_sec += peek(&seconds_ahead);
    return result;
}
static void only_absolute_timers_follow_the_wall_clock(void)
{
    probe *absolute = new_probe(), *relative = new_probe(), *nudge = new_probe();
    PTP_TIMER at = CreateThreadpoolTimer(on_timer, absolute, NULL), in = CreateThreadpoolTimer(on_timer, relative, NULL);
    SetThreadpoolTimer(at, AT_MS(AN_HOUR), 0, 0);
    SetThreadpoolTimer(in, IN_MS(AN_HOUR), 0, 0);
    InterlockedExchange(&seconds_ahead, 7200);
    /* Stands in for the kernel, which wakes the pool after a real jump. */
    SetThreadpoolTimer(CreateThreadpoolTimer(on_timer, nudge, NULL), IN_MS(1), 0, 0);
    CHECK(called(absolute, 1) && silent(relative));

    FILETIME shortly = *AT_MS(QUIET / 2);
    InterlockedExchange(&seconds_ahead, 0);
    SetThreadpoolTimer(at, &shortly, 0, 0);
    SetThreadpoolTimer(in, IN_MS(QUIET / 2), 0, 0);
    InterlockedExchange(&seconds_ahead, -7200);
    CHECK(called(relative, 1) && silent(absolute));
    InterlockedExchange(&seconds_ahead, 0);
}
#else
static void signals_to_every_thread_disturb_nothing(void) { skip("needs Linux"); }
static void everything_works_with_io_uring_denied(void) { skip("needs Linux"); }
static void everything_works_without_proc(void) { skip("needs Linux"); }
static void only_absolute_timers_follow_the_wall_clock(void) { skip("needs Linux"); }
#endif

static const test_case cases[] = {
    NOT_ON_WINE(exit_does_not_wait_for_callbacks, "exit"),
    NOT_ON_WINE(threads_have_their_creators_signal_mask, "signals"),
    NOT_ON_WINE(child_started_by_a_callback_can_be_ended, "signals"),
    NOT_ON_WINE(closed_reader_raises_no_sigpipe, "signals"),
    NOT_ON_WINE(signals_to_every_thread_disturb_nothing, "signals"),
    NOT_ON_WINE(request_outlives_the_thread_that_started_it, "threads"),
    NOT_ON_WINE(everything_works_with_io_uring_denied, "sandboxes"),
    NOT_ON_WINE(everything_works_without_proc, "sandboxes"),
    NOT_ON_WINE(only_absolute_timers_follow_the_wall_clock, "TIMER-2"),
    NOT_ON_WINE(main_returns_while_callbacks_are_blocked_and_running, "exit"),
};
MAIN(cases)
