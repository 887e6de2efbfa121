//! Watching a folder, or a tree of them, with inotify.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use threadwell::ffi::above_stdio;
use threadwell::{Waitable, Watched};

use crate::base::*;

/// A `FILE_ACTION_*`, and a path from the root.
pub struct Change {
    pub action: DWORD,
    pub path: PathBuf,
}

const NAMES: DWORD = FILE_NOTIFY_CHANGE_FILE_NAME | FILE_NOTIFY_CHANGE_DIR_NAME;
/// The system does not say which of these has changed.
const METADATA: DWORD = FILE_NOTIFY_CHANGE_ATTRIBUTES | FILE_NOTIFY_CHANGE_CREATION | FILE_NOTIFY_CHANGE_SECURITY;

/// The filters that ask for each kind of `FILE_ACTION_MODIFIED`. Setting a file's times is an `ATTRIB`.
const MODIFICATIONS: [(DWORD, WatchFlags); 3] = [
    (FILE_NOTIFY_CHANGE_SIZE | FILE_NOTIFY_CHANGE_LAST_WRITE, WatchFlags::MODIFY),
    (METADATA | FILE_NOTIFY_CHANGE_LAST_WRITE, WatchFlags::ATTRIB),
    (FILE_NOTIFY_CHANGE_LAST_ACCESS, WatchFlags::ACCESS),
];

struct Event {
    flags: ReadFlags,
    watch: i32,
    cookie: u32,
    name: PathBuf,
}

impl Event {
    /// Returns true if the two are the halves of a rename within one folder. Any other move is a removal and an addition.
    fn is_twin(&self, other: &Self) -> bool {
        self.cookie != 0 && (self.cookie, self.watch) == (other.cookie, other.watch)
    }
}

/// As many as the system queues. Without a limit, a busy folder would keep the thread for good.
const MOST_EVENTS: usize = 1 << 14;

pub struct Tree {
    inotify: Watched<OwnedFd>,
    root: PathBuf,
    filter: DWORD,
    subtree: bool,
    /// Each watch's folder, from the root.
    folders: HashMap<i32, PathBuf>,
}

impl Tree {
    pub fn new(root: PathBuf, filter: DWORD, subtree: bool) -> Result<Self> {
        let known = MODIFICATIONS.iter().fold(NAMES, |known, (filters, _)| known | filters);
        if filter & known == 0 {
            return Err(Error(ERROR_INVALID_PARAMETER));
        }
        let inotify = Watched::new(above_stdio(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?);
        let mut tree = Self { inotify, root, filter, subtree, folders: HashMap::new() };
        tree.watch(Path::new(""), &mut Vec::new())?;
        Ok(tree)
    }

    pub fn readable(&self) -> &Waitable {
        self.inotify.readable()
    }

    fn wants_name(&self, is_folder: bool) -> bool {
        self.filter & if is_folder { FILE_NOTIFY_CHANGE_DIR_NAME } else { FILE_NOTIFY_CHANGE_FILE_NAME } != 0
    }

    /// Watches `folder` and, for a subtree, those below. What is in them already goes to `found`.
    fn watch(&mut self, folder: &Path, found: &mut Vec<Change>) -> Result<()> {
        let always = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR;
        let asked = MODIFICATIONS.iter().filter(|(filters, _)| self.filter & filters != 0);
        let flags = asked.fold(always | WatchFlags::EXCL_UNLINK, |all, (_, flag)| all | *flag);
        let path = self.root.join(folder);
        match inotify::add_watch(&*self.inotify, &path, flags) {
            Ok(watch) => self.folders.insert(watch, folder.into()),
            // The user's limit on watches.
            Err(Errno::NOSPC) => return Err(Error(ERROR_NO_SYSTEM_RESOURCES)),
            // It has gone again, or is not ours to read.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) if folder != Path::new("") => return Ok(()),
            Err(errno) => return Err(errno.into()),
        };
        for entry in self.subtree.then(|| path.read_dir().ok()).flatten().into_iter().flatten().flatten() {
            let (path, is_folder) = (folder.join(entry.file_name()), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            found.extend(self.wants_name(is_folder).then(|| Change { action: FILE_ACTION_ADDED, path: path.clone() }));
            if is_folder {
                self.watch(&path, found)?;
            }
        }
        Ok(())
    }

    fn unwatch(&mut self, folder: &Path) {
        for (watch, _) in self.folders.extract_if(|_, path| path.starts_with(folder)) {
            _ = inotify::remove_watch(&*self.inotify, watch);
        }
    }

    /// Appends the queued events, with the halves of each rename side by side.
    fn read_events(&self, events: &mut Vec<Event>) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&*self.inotify, &mut buffer);
        while (events.len() < MOST_EVENTS || !reader.is_buffer_empty())
            && let Ok(event) = reader.next()
        {
            let name = OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes()).into();
            let event = Event { flags: event.events(), watch: event.wd(), cookie: event.cookie(), name };
            // A folder has one rename at a time, so only its last move can be the first half.
            let last_move = || events.iter().rposition(|it| it.cookie != 0 && it.watch == event.watch);
            let twin = event.flags.contains(ReadFlags::MOVED_TO).then(last_move).flatten();
            events.insert(twin.filter(|&at| events[at].is_twin(&event)).map_or(events.len(), |at| at + 1), event);
        }
    }

    /// The system queues the halves of a rename one by one. It holds the folder's lock meanwhile, so listing the folder
    /// waits for the second.
    fn events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        loop {
            let known = events.len();
            self.read_events(&mut events);
            let is_lone = |&at: &usize| {
                events[at].flags.contains(ReadFlags::MOVED_FROM)
                    && !events.get(at + 1).is_some_and(|next| next.is_twin(&events[at]))
            };
            let watches: HashSet<_> = (known..events.len()).filter(is_lone).map(|at| events[at].watch).collect();
            if watches.is_empty() {
                return events;
            }
            for folder in watches.iter().filter_map(|watch| self.folders.get(watch)) {
                _ = self.root.join(folder).read_dir().map(|mut entries| entries.next());
            }
        }
    }

    /// What has changed since the last call, or `None` if some of it has been lost.
    pub fn take_changes(&mut self) -> Option<Vec<Change>> {
        let (events, mut changes, mut is_whole) = (self.events(), Vec::new(), true);
        for (index, event) in events.iter().enumerate() {
            let has = |flags| event.flags.intersects(flags);
            if has(ReadFlags::IGNORED) {
                self.folders.remove(&event.watch);
            } else if has(ReadFlags::QUEUE_OVERFLOW) {
                is_whole = false;
                _ = self.watch(Path::new(""), &mut Vec::new());
            }
            // An event with no name is about the watched folder itself, which its parent reports.
            let Some(folder) = self.folders.get(&event.watch).filter(|_| event.name != Path::new("")) else { continue };
            let path = folder.join(&event.name);
            let is_twin = |at| events.get(at).is_some_and(|other| event.is_twin(other));
            let action = match () {
                () if has(ReadFlags::MOVED_FROM) && is_twin(index + 1) => FILE_ACTION_RENAMED_OLD_NAME,
                () if has(ReadFlags::MOVED_TO) && is_twin(index.wrapping_sub(1)) => FILE_ACTION_RENAMED_NEW_NAME,
                () if has(ReadFlags::MOVED_FROM | ReadFlags::DELETE) => FILE_ACTION_REMOVED,
                () if has(ReadFlags::MOVED_TO | ReadFlags::CREATE) => FILE_ACTION_ADDED,
                () => FILE_ACTION_MODIFIED,
            };
            if action == FILE_ACTION_MODIFIED || self.wants_name(has(ReadFlags::ISDIR)) {
                changes.push(Change { action, path: path.clone() });
            }
            if self.subtree && has(ReadFlags::ISDIR) {
                if has(ReadFlags::MOVED_FROM) {
                    self.unwatch(&path);
                } else if has(ReadFlags::MOVED_TO) {
                    is_whole &= self.watch(&path, &mut Vec::new()).is_ok();
                } else if has(ReadFlags::CREATE) {
                    // Whatever was made in it before the watch is news too.
                    is_whole &= self.watch(&path, &mut changes).is_ok();
                }
            }
        }
        is_whole.then_some(changes)
    }
}
