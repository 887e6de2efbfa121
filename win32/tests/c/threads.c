/* What a thread starts with: its stack, and the state that it takes from another. Each case needs a process of its own. */
#include "posix.h"
#include <fenv.h>

static _Thread_local volatile char table[12 << 20]; /* larger than any default stack */

static DWORD WINAPI use_stack(LPVOID size)
{
    volatile char locals[(size_t)size];
    for (size_t i = (size_t)size; i > 0; i -= 1024) locals[i - 1] = 1;
    return (DWORD)(table[0] = locals[1023]);
}
static VOID CALLBACK use_pool_stack(PTP_CALLBACK_INSTANCE i, PVOID p) { use_stack((void *)(3 << 19)), on_simple(i, p); }

static void stacks_have_their_size_besides_the_thread_locals(void)
{
    probe *p = new_probe();
    CHECK(soon(CreateThread(NULL, 0, use_stack, (void *)(900 << 10), 0, NULL)));
    CHECK(soon(CreateThread(NULL, 4 << 20, use_stack, (void *)(4000 << 10), STACK_SIZE_PARAM_IS_A_RESERVATION, NULL)));
    CHECK(TrySubmitThreadpoolCallback(use_pool_stack, p, NULL) && called(p, 1));
}

enum { CALLBACKS = 8 };
static struct { HANDLE writer, all_there; LONG volatile arrived, masked; } meeting;
static VOID CALLBACK write_and_meet(PTP_CALLBACK_INSTANCE i, PVOID c, PTP_WORK w)
{
    sigset_t mask;
    (void)i, (void)c, (void)w;
    put(meeting.writer, "x");
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    InterlockedAdd(&meeting.masked, sigismember(&mask, SIGPIPE));
    if (InterlockedIncrement(&meeting.arrived) == CALLBACKS) SetEvent(meeting.all_there);
    WaitForSingleObject(meeting.all_there, PATIENCE);
}
static void writing_to_a_pipe_leaves_sigpipe_unblocked(void)
{
    HANDLE reader;
    CHECK(CreatePipe(&reader, &meeting.writer, NULL, 0));
    meeting.all_there = manual_event();
    PTP_WORK work = CreateThreadpoolWork(write_and_meet, NULL, NULL);
    for (int i = 0; i < CALLBACKS; i++) SubmitThreadpoolWork(work);
    WaitForThreadpoolWorkCallbacks(work, FALSE);
    SAME(peek(&meeting.masked), 0);
}

#ifdef __linux__
typedef struct { int cores, nice, slack, is_masked, rounds_up; } state;

static state own_state(void)
{
    cpu_set_t cores;
    sigset_t mask;
    volatile double one = 1, tiny = 1e-30;
    sched_getaffinity(0, sizeof cores, &cores);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return (state){ CPU_COUNT(&cores), getpriority(PRIO_PROCESS, 0), prctl(PR_GET_TIMERSLACK),
                    sigismember(&mask, SIGUSR2), one + tiny > one };
}
static int add_to_nice(int step) { return !setpriority(PRIO_PROCESS, 0, own_state().nice + step); }
static void *can_lower_nice(void *yes) { return add_to_nice(1) && add_to_nice(-1) ? yes : NULL; }
static void change_own_state(void)
{
    cpu_set_t core;
    sigset_t mask;
    pthread_t trial;
    void *is_privileged = NULL;
    /* Without a privilege, a worker cannot undo the nice value of the thread that starts it. */
    CHECK(!pthread_create(&trial, NULL, can_lower_nice, &is_privileged) && !pthread_join(trial, &is_privileged));
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sigemptyset(&mask), sigaddset(&mask, SIGUSR2);
    CHECK(!sched_setaffinity(0, sizeof core, &core) && !pthread_sigmask(SIG_BLOCK, &mask, NULL));
    CHECK(add_to_nice(is_privileged ? 1 : 0) && !prctl(PR_SET_TIMERSLACK, 777777));
    int (*set_rounding)(int); /* looked up, since the cases are not linked with libm */
    *(void **)&set_rounding = (void *)GetProcAddress(LoadLibraryA("libm.so.6"), "fesetround");
    if (set_rounding) set_rounding(FE_UPWARD);
}

static state seen;
static VOID CALLBACK note_state(PTP_CALLBACK_INSTANCE i, PVOID p) { seen = own_state(), on_simple(i, p); }
static void callbacks_have(state wanted, PTP_POOL pool)
{
    TP_CALLBACK_ENVIRON env;
    probe *p = new_probe();
    InitializeThreadpoolEnvironment(&env);
    SetThreadpoolCallbackPool(&env, pool);
    CHECK(TrySubmitThreadpoolCallback(note_state, p, &env) && called(p, 1));
    SAME(seen.cores, wanted.cores);
    SAME(seen.nice, wanted.nice);
    SAME(seen.slack, wanted.slack);
    SAME(seen.is_masked, wanted.is_masked);
    SAME(seen.rounds_up, wanted.rounds_up);
}

static void private_pool_takes_its_creators_state(void)
{
    state usual = own_state();
    PTP_POOL before = CreateThreadpool(NULL);
    change_own_state();
    callbacks_have(usual, before);
    CHECK(add_to_nice(1));
    callbacks_have(own_state(), CreateThreadpool(NULL));
}

static void default_pool_takes_the_main_threads_state(void)
{
    state usual = own_state();
    change_own_state();
    callbacks_have(usual, NULL);
}
#else
static void private_pool_takes_its_creators_state(void) { skip("it needs Linux"); }
static void default_pool_takes_the_main_threads_state(void) { skip("it needs Linux"); }
#endif

static const test_case cases[] = {
    NOT_ON_WINE(stacks_have_their_size_besides_the_thread_locals, "threads"),
    NOT_ON_WINE(writing_to_a_pipe_leaves_sigpipe_unblocked, "signals"),
    NOT_ON_WINE(private_pool_takes_its_creators_state, "threads"),
    NOT_ON_WINE(default_pool_takes_the_main_threads_state, "threads"),
};
MAIN(cases)
