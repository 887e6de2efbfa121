/* Pipes. Clients open a named one with CreateFile. */
#ifndef THREADWELL_NAMEDPIPEAPI_H
#define THREADWELL_NAMEDPIPEAPI_H

#include "minwinbase.h"

#define PIPE_ACCESS_INBOUND 0x1
#define PIPE_ACCESS_OUTBOUND 0x2
#define PIPE_ACCESS_DUPLEX 0x3
#define FILE_FLAG_FIRST_PIPE_INSTANCE 0x80000

#define PIPE_WAIT 0x0
#define PIPE_NOWAIT 0x1
#define PIPE_READMODE_BYTE 0x0
#define PIPE_READMODE_MESSAGE 0x2
#define PIPE_TYPE_BYTE 0x0
#define PIPE_TYPE_MESSAGE 0x4
#define PIPE_ACCEPT_REMOTE_CLIENTS 0x0
#define PIPE_REJECT_REMOTE_CLIENTS 0x8
#define PIPE_UNLIMITED_INSTANCES 255

#define NMPWAIT_USE_DEFAULT_WAIT 0x0
#define NMPWAIT_NOWAIT 0x1
#define NMPWAIT_WAIT_FOREVER 0xFFFFFFFF

THREADWELL_API(HANDLE, CreateNamedPipeA, (LPCSTR name, DWORD open_mode, DWORD pipe_mode, DWORD max_instances,
                                          DWORD out_size, DWORD in_size, DWORD default_ms,
                                          LPSECURITY_ATTRIBUTES security));
THREADWELL_API(HANDLE, CreateNamedPipeW, (LPCWSTR name, DWORD open_mode, DWORD pipe_mode, DWORD max_instances,
                                          DWORD out_size, DWORD in_size, DWORD default_ms,
                                          LPSECURITY_ATTRIBUTES security));
THREADWELL_API(BOOL, ConnectNamedPipe, (HANDLE pipe, LPOVERLAPPED overlapped));
THREADWELL_API(BOOL, DisconnectNamedPipe, (HANDLE pipe));
THREADWELL_API(BOOL, SetNamedPipeHandleState, (HANDLE pipe, LPDWORD mode, LPDWORD remote_count, LPDWORD remote_ms));
THREADWELL_API(BOOL, PeekNamedPipe, (HANDLE pipe, LPVOID buffer, DWORD size, LPDWORD bytes, LPDWORD available,
                                     LPDWORD left_in_message));
THREADWELL_API(BOOL, TransactNamedPipe, (HANDLE pipe, LPVOID request, DWORD request_size, LPVOID reply,
                                         DWORD reply_size, LPDWORD bytes, LPOVERLAPPED overlapped));
THREADWELL_API(BOOL, CallNamedPipeA, (LPCSTR name, LPVOID request, DWORD request_size, LPVOID reply, DWORD reply_size,
                                      LPDWORD bytes, DWORD ms));
THREADWELL_API(BOOL, CallNamedPipeW, (LPCWSTR name, LPVOID request, DWORD request_size, LPVOID reply, DWORD reply_size,
                                      LPDWORD bytes, DWORD ms));
THREADWELL_API(BOOL, WaitNamedPipeA, (LPCSTR name, DWORD ms));
THREADWELL_API(BOOL, WaitNamedPipeW, (LPCWSTR name, DWORD ms));
THREADWELL_API(BOOL, CreatePipe, (PHANDLE read_end, PHANDLE write_end, LPSECURITY_ATTRIBUTES security, DWORD size));
#define CallNamedPipe THREADWELL_AW(CallNamedPipe)
#define CreateNamedPipe THREADWELL_AW(CreateNamedPipe)
#define WaitNamedPipe THREADWELL_AW(WaitNamedPipe)

#endif
