/* Message-type pipes. */
#include "more.h"

static char large[1 << 20], copy[sizeof large];

static duct message_duct(DWORD flags)
{
    char name[96];
    duct d;
    unique_name(name, "\\\\.\\pipe\\");
    d.server = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | flags, PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE, 1, 4096, 4096, 0, NULL);
    CHECK(d.server != INVALID_HANDLE_VALUE);
    d.client = pipe_client(name);
    return d;
}

/* A read of `room` bytes gives this text and this error. */
static int reads(HANDLE pipe, DWORD room, const char *text, DWORD error)
{
    char got[32];
    DWORD count = 99, result = ReadFile(pipe, got, room, &count, NULL) ? 0 : GetLastError();
    return result == error && count == strlen(text) && !memcmp(got, text, count);
}

static void messages_stay_apart(void)
{
    duct d = message_duct(0);
    CHECK(put(d.client, "ab") && put(d.client, "") && put(d.client, "cdefg") && CloseHandle(d.client));
    CHECK(reads(d.server, 32, "ab", 0) && reads(d.server, 32, "", 0));
    CHECK(reads(d.server, 3, "cde", ERROR_MORE_DATA) && reads(d.server, 3, "fg", 0));
    CHECK(reads(d.server, 3, "", ERROR_BROKEN_PIPE));
}

static void client_reads_bytes_until_it_asks_for_messages(void)
{
    DWORD mode = PIPE_READMODE_MESSAGE;
    duct d = message_duct(0);
    CHECK(put(d.server, "ab") && put(d.server, "cde") && put(d.server, "f") && reads(d.client, 3, "abc", 0));
    CHECK(SetNamedPipeHandleState(d.client, &mode, NULL, NULL) && reads(d.client, 32, "de", 0));
    FAILS(SetNamedPipeHandleState(new_duct().client, &mode, NULL, NULL), FALSE, ERROR_INVALID_PARAMETER);
    FAILS(CreateNamedPipeA("\\\\.\\pipe\\mixed", PIPE_ACCESS_DUPLEX, PIPE_READMODE_MESSAGE, 1, 0, 0, 0, NULL),
          INVALID_HANDLE_VALUE, ERROR_INVALID_PARAMETER);
}

static void peeking_takes_nothing(void)
{
    char got[2];
    DWORD count, available, left;
    duct d = message_duct(0), bytes = new_duct();
    CHECK(PeekNamedPipe(d.server, NULL, 0, NULL, &available, NULL) && available == 0);
    CHECK(put(d.client, "abc") && put(d.client, "de") && PeekNamedPipe(d.server, got, 2, &count, &available, &left));
    CHECK(count == 2 && available == 5 && left == 1 && got[1] == 'b' && reads(d.server, 32, "abc", 0));
    CHECK(put(bytes.client, "xyz") && PeekNamedPipe(bytes.server, got, 2, &count, &available, NULL));
    CHECK(count == 2 && available == 3 && got[1] == 'y');
}

static void pool_gets_whole_messages_and_parts(void)
{
    static OVERLAPPED ov;
    DWORD count;
    probe *p = new_probe();
    duct d = message_duct(FILE_FLAG_OVERLAPPED);
    PTP_IO io = CreateThreadpoolIo(d.server, on_io, p, NULL);
    for (size_t i = 0; i < sizeof large; i++) large[i] = (char)(i % 251);
    StartThreadpoolIo(io);
    CHECK(pending(ReadFile(d.server, copy, sizeof copy - 5, NULL, &ov)) && silent(p));
    HANDLE done = manual_event();
    OVERLAPPED rest = { .hEvent = (HANDLE)((ULONG_PTR)done | 1) };
    CHECK(pending(ReadFile(d.server, copy + sizeof copy - 5, 5, NULL, &rest)));
    CHECK(WriteFile(d.client, large, sizeof large, &count, NULL) && count == sizeof large && called(p, 1) && soon(done));
    CHECK(p->last.result == ERROR_MORE_DATA && p->last.bytes == sizeof copy - 5 && !memcmp(large, copy, sizeof copy));

    StartThreadpoolIo(io);
    CHECK(pending(ReadFile(d.server, copy, 8, NULL, &ov)) && CancelIoEx(d.server, &ov) && called(p, 1));
    SAME(p->last.result, ERROR_OPERATION_ABORTED);
    StartThreadpoolIo(io);
    CHECK(pending(ReadFile(d.server, copy, 8, NULL, &ov)) && CloseHandle(d.client) && called(p, 1));
    SAME(p->last.result, ERROR_BROKEN_PIPE);
}

static DWORD WINAPI answer(LPVOID server) { return reads(server, 32, "ping", 0) && put(server, "pong!"); }
static void transaction_writes_and_reads(void)
{
    char reply[8];
    DWORD count, mode = PIPE_READMODE_MESSAGE;
    duct d = message_duct(0);
    FAILS(TransactNamedPipe(d.client, "ping", 4, reply, sizeof reply, &count, NULL), FALSE, ERROR_BAD_PIPE);
    spawn(answer, d.server);
    CHECK(SetNamedPipeHandleState(d.client, &mode, NULL, NULL));
    CHECK(TransactNamedPipe(d.client, "ping", 4, reply, sizeof reply, &count, NULL) && count == 5 && reply[4] == '!');
}

static DWORD WINAPI accept_and_answer(LPVOID server) { return ConnectNamedPipe(server, NULL), answer(server); }
static void call_connects_transacts_and_closes(void)
{
    char name[96], reply[8];
    DWORD count;
    unique_name(name, "\\\\.\\pipe\\");
    FAILS(CallNamedPipeA(name, "ping", 4, reply, sizeof reply, &count, 10), FALSE, ERROR_FILE_NOT_FOUND);
    HANDLE server = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX, PIPE_TYPE_MESSAGE | PIPE_READMODE_MESSAGE, 1, 4096, 4096, 0, NULL);
    HANDLE thread = spawn(accept_and_answer, server);
    CHECK(CallNamedPipeA(name, "ping", 4, reply, sizeof reply, &count, PATIENCE) && count == 5 && reply[4] == '!');
    CHECK(soon(thread) && reads(server, 8, "", ERROR_BROKEN_PIPE));
    FAILS(CallNamedPipeA(name, "ping", 4, reply, sizeof reply, &count, 10), FALSE, ERROR_SEM_TIMEOUT);
    CHECK(!CallNamedPipeA(name, "ping", 4, reply, sizeof reply, &count, NMPWAIT_NOWAIT) && DisconnectNamedPipe(server));
    thread = spawn(accept_and_answer, server);
    FAILS(CallNamedPipeA(name, "ping", 4, reply, 2, &count, PATIENCE), FALSE, ERROR_MORE_DATA);
    CHECK(soon(thread) && count == 2 && reply[1] == 'o');
}

static const test_case cases[] = {
    CASE(messages_stay_apart, ""),
    CASE(client_reads_bytes_until_it_asks_for_messages, ""),
    CASE(peeking_takes_nothing, ""),
    CASE(pool_gets_whole_messages_and_parts, "IO-2 IO-5"),
    CASE(transaction_writes_and_reads, ""),
    CASE(call_connects_transacts_and_closes, ""),
};
MAIN(cases)
