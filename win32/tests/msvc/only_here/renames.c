// A rename is reported as one, even if the watcher looks between the two halves that the system queues.
#include <windows.h>

enum { RENAMES = 10000 };

int main(void)
{
    DWORD room[64], size, paired = 0;
    fclose(fopen("a", "w"));
    OVERLAPPED request = { 0 };
    HANDLE folder = CreateFileA(".", GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OVERLAPPED, NULL);
    for (int turn = 0; turn < RENAMES && paired == (DWORD)turn; turn++) {
        ReadDirectoryChangesW(folder, room, sizeof room, FALSE, FILE_NOTIFY_CHANGE_FILE_NAME, NULL, &request, NULL);
        rename(turn % 2 ? "b" : "a", turn % 2 ? "a" : "b");
        GetOverlappedResult(folder, &request, &size, TRUE);
        paired += room[1] == FILE_ACTION_RENAMED_OLD_NAME && room[room[0] / 4 + 1] == FILE_ACTION_RENAMED_NEW_NAME;
    }
    printf("%lu pairs\n", paired);
    CloseHandle(folder);
    return 0;
}
