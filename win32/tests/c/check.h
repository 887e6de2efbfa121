/* Harness for the conformance programs; rule ids refer to docs/behaviour.md.
 *
 *   cc -std=c11 work.c -o work     one program per .c file
 *   ./work                         every case
 *   ./work NAME                    one case
 *   ./work --list                  names and rule ids
 *
 * Set ON_WINE to skip the cases flagged NOT_ON_WINE. Scratch files go in the
 * current directory. Probes, rigs and small handles live until the process ends.
 */
#ifndef CHECK_H
#define CHECK_H

#include <windows.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATIENCE = 4000,  /* ms allowed for something that must happen */
    QUIET = 100,      /* ms spent watching for something that must not */
    SLACK = 20,       /* ms of clock granularity forgiven in "not early" checks */
    WATCHDOG = 10000, /* ms after which a case counts as hung */
    AN_HOUR = 3600000
};

/* ---- Running cases ---- */

typedef struct {
    const char *name;
    void (*run)(void);
    const char *rules;
    int not_on_wine;
} test_case;
#define CASE(fn, rules) { #fn, fn, rules, 0 }
#define NOT_ON_WINE(fn, rules) { #fn, fn, rules, 1 }

typedef struct { const test_case *what; LONG volatile may_begin; HANDLE over; char why[256]; } attempt;
static _Thread_local attempt *this_attempt;

/* A failed case is parked rather than unwound, so that callbacks still in flight
 * keep a valid stack to point at. Check only on the case's own thread. */
static inline void check_that(int ok, int line, const char *text, int show, int got, int want)
{
    if (ok) return;
    snprintf(this_attempt->why, sizeof this_attempt->why,
             show ? "line %d: %s is %d, wanted %d" : "line %d: %s", line, text, got, want);
    SetEvent(this_attempt->over);
    for (;;) Sleep(AN_HOUR);
}
static inline void check_same(LONGLONG got, LONGLONG want, int line, const char *text)
{
    check_that(got == want, line, text, 1, (int)got, (int)want);
}
#define CHECK(c) check_that((c) ? 1 : 0, __LINE__, #c, 0, 0, 0)
#define SAME(got, want) check_same((LONGLONG)(got), (LONGLONG)(want), __LINE__, #got)

static inline DWORD WINAPI attempt_thread(LPVOID arg)
{
    this_attempt = arg;
    while (!InterlockedCompareExchange(&this_attempt->may_begin, 0, 0)) Sleep(0);
    this_attempt->what->run();
    SetEvent(this_attempt->over);
    return 0;
}

static inline int run_cases(const test_case *cases, attempt *log, size_t n, const char *only)
{
    int passed = 0, failed = 0, matched = 0;
    for (size_t i = 0; i < n; i++) {
        const test_case *c = &cases[i];
        if (only && !strcmp(only, "--list")) {
            printf("%s: %s%s\n", c->name, c->rules, c->not_on_wine ? " (not on Wine)" : "");
            if (i + 1 == n) return 0;
            continue;
        }
        if (only && strcmp(only, c->name)) continue;
        matched++;
        if (c->not_on_wine && getenv("ON_WINE")) {
            printf("skip %s\n", c->name);
            continue;
        }
        log[i].what = c;
        log[i].over = CreateEventA(NULL, TRUE, FALSE, NULL);
        HANDLE thread = CreateThread(NULL, 0, attempt_thread, &log[i], 0, NULL);
        /* Gets this thread's allocations done first: a case may fork, and a sanitizer's malloc is not safe against that. */
        WaitForSingleObject(log[i].over, 1);
        InterlockedExchange(&log[i].may_begin, 1);
        const char *why = !thread ? "could not start a thread"
            : WaitForSingleObject(log[i].over, WATCHDOG) != WAIT_OBJECT_0 ? "hung" : log[i].why;
        if (thread) CloseHandle(thread);
        if (*why) failed++, printf("FAIL %s: %s [%s]\n", c->name, why, c->rules);
        else passed++, printf("ok %s\n", c->name);
        fflush(stdout);
    }
    if (!matched) failed++, printf("FAIL %s: no such case\n", only);
    printf("%d passed, %d failed\n", passed, failed);
    fflush(stdout);
    if (failed) _Exit(1); /* exit handlers might wait for a stuck pool */
    return 0;
}
#define COUNT_OF(a) (sizeof(a) / sizeof((a)[0]))
#define MAIN(cases) int main(int argc, char **argv) { static attempt log[COUNT_OF(cases)]; \
    return run_cases(cases, log, COUNT_OF(cases), argc > 1 ? argv[1] : NULL); }

/* ---- Small conveniences ---- */

static inline LONG peek(LONG volatile *v) { return InterlockedCompareExchange(v, 0, 0); }
static inline HANDLE auto_event(void) { return CreateEventA(NULL, FALSE, FALSE, NULL); }
static inline HANDLE manual_event(void) { return CreateEventA(NULL, TRUE, FALSE, NULL); }
static inline HANDLE semaphore(LONG n) { return CreateSemaphoreA(NULL, n, 1000000, NULL); }
static inline int soon(HANDLE h) { return WaitForSingleObject(h, PATIENCE) == WAIT_OBJECT_0; }
static inline int now(HANDLE h) { return WaitForSingleObject(h, 0) == WAIT_OBJECT_0; }
static inline int not_yet(HANDLE h) { return WaitForSingleObject(h, QUIET) == WAIT_TIMEOUT; }
static inline int units(HANDLE sem) { int n = 0; while (n < 10000 && now(sem)) n++; return n; }
static inline HANDLE spawn(LPTHREAD_START_ROUTINE fn, void *arg)
{
    HANDLE thread = CreateThread(NULL, 0, fn, arg, 0, NULL);
    CHECK(thread != NULL);
    return thread;
}

static inline FILETIME *filetime(FILETIME *out, LONGLONG ticks)
{
    out->dwLowDateTime = (DWORD)(ULONGLONG)ticks;
    out->dwHighDateTime = (DWORD)((ULONGLONG)ticks >> 32);
    return out;
}
static inline LONGLONG wall_clock(void)
{
    FILETIME t;
    GetSystemTimeAsFileTime(&t);
    return (LONGLONG)((ULONGLONG)t.dwHighDateTime << 32 | t.dwLowDateTime);
}
#define RAW_TIME(ticks) filetime(&(FILETIME){ 0, 0 }, ticks)
#define IN_MS(ms) RAW_TIME(-10000 * (LONGLONG)(ms))
#define AT_MS(ms) RAW_TIME(wall_clock() + 10000 * (LONGLONG)(ms))

/* ---- Probes: a callback context that records each call and can hold it at a gate ---- */

typedef struct {
    LONG volatile entered, left;
    HANDLE calls; /* semaphore: one unit per call, given before the gate */
    HANDLE gate;  /* NULL, or an event that every call waits for */
    CRITICAL_SECTION lock;
    struct seen { PVOID instance, object, overlapped; DWORD thread, result; ULONG_PTR bytes; ULONGLONG tick; } last;
} probe;

static inline probe *new_probe(void)
{
    static probe store[1024];
    static LONG volatile used;
    LONG i = InterlockedIncrement(&used) - 1;
    CHECK(i < (LONG)COUNT_OF(store));
    InitializeCriticalSection(&store[i].lock);
    store[i].calls = semaphore(0);
    return &store[i];
}
static inline probe *gated_probe(void) { probe *p = new_probe(); p->gate = manual_event(); return p; }
static inline void record(probe *p, struct seen s)
{
    s.thread = GetCurrentThreadId();
    s.tick = GetTickCount64();
    EnterCriticalSection(&p->lock);
    p->last = s;
    LeaveCriticalSection(&p->lock);
    InterlockedIncrement(&p->entered);
    ReleaseSemaphore(p->calls, 1, NULL);
    if (p->gate) WaitForSingleObject(p->gate, 2 * WATCHDOG);
    InterlockedIncrement(&p->left);
}
static inline void touch(probe *p) { record(p, (struct seen){ 0 }); }
static inline int called(probe *p, int n) { while (n && soon(p->calls)) n--; return !n; }
static inline int silent(probe *p) { return not_yet(p->calls); }
static inline int not_before(probe *p, ULONGLONG start, DWORD ms) { return p->last.tick + SLACK >= start + ms; }

/* Opens the gate from another thread while the caller sits in a blocking call. */
static inline DWORD WINAPI opener(LPVOID gate) { Sleep(3 * QUIET); SetEvent(gate); return 0; }
static inline void open_later(probe *p) { CloseHandle(spawn(opener, p->gate)); }

static inline VOID CALLBACK on_simple(PTP_CALLBACK_INSTANCE i, PVOID p)
{ record(p, (struct seen){ .instance = i }); }
static inline VOID CALLBACK on_work(PTP_CALLBACK_INSTANCE i, PVOID p, PTP_WORK o)
{ record(p, (struct seen){ .instance = i, .object = o }); }
static inline VOID CALLBACK on_timer(PTP_CALLBACK_INSTANCE i, PVOID p, PTP_TIMER o)
{ record(p, (struct seen){ .instance = i, .object = o }); }
static inline VOID CALLBACK on_wait(PTP_CALLBACK_INSTANCE i, PVOID p, PTP_WAIT o, TP_WAIT_RESULT r)
{ record(p, (struct seen){ .instance = i, .object = o, .result = r }); }
static inline VOID CALLBACK on_io(PTP_CALLBACK_INSTANCE i, PVOID p, PVOID ov, ULONG r, ULONG_PTR n, PTP_IO o)
{ record(p, (struct seen){ .instance = i, .object = o, .overlapped = ov, .result = r, .bytes = n }); }

/* ---- Rigs: a private pool with a fixed number of threads, and its environment ---- */

typedef struct { PTP_POOL pool; TP_CALLBACK_ENVIRON env; } rig;

static inline rig new_rig(DWORD threads)
{
    rig r;
    r.pool = CreateThreadpool(NULL);
    CHECK(r.pool != NULL);
    SetThreadpoolThreadMaximum(r.pool, threads);
    CHECK(SetThreadpoolThreadMinimum(r.pool, threads));
    InitializeThreadpoolEnvironment(&r.env);
    SetThreadpoolCallbackPool(&r.env, r.pool);
    return r;
}
static inline void end_rig(rig *r) { DestroyThreadpoolEnvironment(&r->env); CloseThreadpool(r->pool); }

/* Occupies one thread of the rig, outside any cleanup group, until the returned gate is set. */
static inline HANDLE plug(rig *r)
{
    TP_CALLBACK_ENVIRON env;
    probe *p = gated_probe();
    InitializeThreadpoolEnvironment(&env);
    SetThreadpoolCallbackPool(&env, r->pool);
    SetThreadpoolCallbackRunsLong(&env);
    CHECK(TrySubmitThreadpoolCallback(on_simple, p, &env));
    CHECK(called(p, 1));
    DestroyThreadpoolEnvironment(&env);
    return p->gate;
}

/* ---- Files and pipes; define CHECK_WITH_IO first ---- */
#ifdef CHECK_WITH_IO

static inline void unique_name(char name[96], const char *prefix)
{
    static LONG volatile serial;
    snprintf(name, 96, "%stp-%x-%x-%d", prefix, (unsigned)GetCurrentThreadId(),
             (unsigned)wall_clock(), (int)InterlockedIncrement(&serial));
}
static inline HANDLE open_overlapped(const char *name, DWORD access, DWORD disposition)
{
    HANDLE h = CreateFileA(name, access, 0, NULL, disposition, FILE_FLAG_OVERLAPPED, NULL);
    CHECK(h != INVALID_HANDLE_VALUE);
    return h;
}
/* The server end of a pipe is overlapped, the client end blocking. */
static inline HANDLE pipe_server(char name[96])
{
    unique_name(name, "\\\\.\\pipe\\");
    HANDLE h = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED,
                                PIPE_TYPE_BYTE | PIPE_READMODE_BYTE | PIPE_WAIT, 1, 4096, 4096, 0, NULL);
    CHECK(h != INVALID_HANDLE_VALUE);
    return h;
}
static inline HANDLE pipe_client(const char *name)
{
    HANDLE h = CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL);
    CHECK(h != INVALID_HANDLE_VALUE);
    return h;
}
typedef struct { HANDLE server, client; } duct;
static inline duct new_duct(void)
{
    char name[96];
    OVERLAPPED ov = { 0 };
    duct d;
    d.server = pipe_server(name);
    d.client = pipe_client(name);
    CHECK(!ConnectNamedPipe(d.server, &ov) && GetLastError() == ERROR_PIPE_CONNECTED);
    return d;
}
static inline void end_duct(duct *d) { CloseHandle(d->server); CloseHandle(d->client); }
static inline int put(HANDLE h, const char *text)
{
    DWORD n = 0;
    return WriteFile(h, text, (DWORD)strlen(text), &n, NULL) && n == strlen(text);
}
static inline int pending(BOOL ok) { return !ok && GetLastError() == ERROR_IO_PENDING; }
static inline int accepted(BOOL ok) { return ok || GetLastError() == ERROR_IO_PENDING; }

#endif
#endif
