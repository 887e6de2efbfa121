//! What a contender's name says about it, and whom it is compared with.

/// The peers that a target names, by prefix of workload. They never sit out, and their ratios are published.
const NAMED: &[(&str, &[&str])] = &[
    ("timer-fire", &["tokio-task", "tokio-sleep-waker", "async-io-waker"]),
    ("timer-window", &["tokio-task", "tokio-sleep-waker"]),
    ("wait-fd", &["tokio-asyncfd", "floor:io-uring-multishot"]),
    ("file", &["tokio-blocking+pread", "floor:io-uring", "compio"]),
    ("echo", &["tokio", "tokio-per-core", "compio"]),
    ("join", &["rayon", "chili"]),
    ("rayon", &["rayon"]),
    ("scope", &["rayon"]),
    ("map", &["rayon", "rayon-par-bridge", "tokio-buffered"]),
    ("limited", &["tokio-semaphore", "tokio-semaphore-tasks"]),
    ("await", &["tokio-blocking"]),
    ("future", &["tokio"]),
    ("promise-lock", &["tokio-blocking"]),
    ("promise-busy", &["thread"]),
    ("promise-flock", &["rayon"]),
    ("promise-append", &["rayon"]),
];

/// The workloads whose time goes on cache lines that cross between cores, by prefix.
const CONTENDED: &[&str] = &["submit", "resubmit", "fanout", "burst", "wake-hot", "wait-event", "convoy"];

pub fn is_contended(workload: &str) -> bool {
    CONTENDED.iter().any(|prefix| workload.starts_with(prefix))
}

pub fn is_ours(name: &str) -> bool {
    name.starts_with("threadwell")
}

/// Usable, and not ours.
pub fn is_peer(name: &str) -> bool {
    !is_ours(name) && !name.starts_with("floor:")
}

pub fn is_named(workload: &str, peer: &str) -> bool {
    NAMED.iter().any(|(prefix, peers)| workload.starts_with(prefix) && peers.contains(&peer))
}

/// Whether `peer` races on the same terms as our contender `ours`.
pub fn is_same_kind(ours: &str, peer: &str) -> bool {
    match ours {
        "threadwell-delays" => false,
        "threadwell-no-uring" => peer != "compio",
        _ => true,
    }
}
