// Names that programs and libraries take for granted.
#include <winsock2.h>
#include <windows.h>
#include <winapifamily.h>
#include <winternl.h>
#include <ntsecapi.h>
#include <objbase.h>
#include <versionhelpers.h>
#include <malloc.h>
#include <stdio.h>
#include <algorithm>
#include <cstdint>
#include <type_traits>

#if !defined WIN32 || !defined _WINBASE_ || !WINAPI_FAMILY_PARTITION(WINAPI_PARTITION_DESKTOP)
#error This is not the desktop
#endif

static_assert(std::is_same<UINT64, uint64_t>::value && std::is_same<ULONGLONG, size_t>::value, "one type");
static_assert(std::is_same<__int64, LONGLONG>::value && std::is_same<LONG64, int64_t>::value, "one type");

enum Days { MONDAY = 1, TUESDAY = 2 };
DEFINE_ENUM_FLAG_OPERATORS(Days)

STDAPI_(int) Seven() { return 7; }
STDAPI Fail() { return E_FAIL; }

struct Request {
    int kind;
    OVERLAPPED inner;
    OVERLAPPED &overlapped() { return inner; }
};

static int max = 3;

int main()
{
    Days days = MONDAY | TUESDAY;
    days &= ~MONDAY;
    Request request;
    printf("%d %d %d %d %d\n", days, Seven(), FAILED(Fail()), __max(max, __min(9, 4)), std::max({ 1, 5 }));
    void *block = malloc(8);
    printf("record %d, block %d\n", CONTAINING_RECORD(&request.inner, Request, overlapped()) == &request, _msize(block) >= 8);
    free(block);

    NTSTATUS end = (NTSTATUS)0xC0000011;
    printf("status %d %lu %lu %lu\n", NT_SUCCESS(end), LsaNtStatusToWinError(end), RtlNtStatusToDosError((NTSTATUS)0xC000020D),
           RtlNtStatusToDosError(0));

    OSVERSIONINFOEXW version = { sizeof version };
    BOOL known = GetVersionExW((OSVERSIONINFOW *)&version);
    printf("version %d %d %lu %d\n", known, version.dwMajorVersion >= 6, version.dwPlatformId, !!IsWindowsVistaOrGreater());

    char value[4] = "";
    SetEnvironmentVariableA("Shop_Name", "deli");
    printf("needs %lu", GetEnvironmentVariableA("SHOP_NAME", value, sizeof value));
    SetEnvironmentVariableW(L"shop_name", L"bar");
    printf(", has %lu", GetEnvironmentVariableA("Shop_Name", value, sizeof value));
    SetEnvironmentVariableA("Shop_Name", NULL);
    DWORD gone = GetEnvironmentVariableA("Shop_Name", NULL, 0) ? 0 : GetLastError();
    printf(" in %s, then error %lu\n", value, gone);

    printf("debugger %d, protocol %d\n", IsDebuggerPresent(), (int)sizeof(WSAPROTOCOL_INFOA));
    return 0;
}
