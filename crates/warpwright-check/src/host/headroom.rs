//! How much more memory this process may take, so that a check can stop before the system stops it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// What is kept free for writing the report, besides twice the most that this process has grown between two looks.
const RESERVE_BYTES: u64 = 96 << 20;
/// A look reads several files, so they are this far apart unless much is about to be taken.
const INTERVAL: Duration = Duration::from_millis(10);

/// The files of a control group, in one version of them.
struct GroupFiles {
    mount: &'static str,
    /// How its line in `/proc/self/cgroup` names the controller.
    controller: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// The entries of `memory.stat` for file pages, which the system takes back before it kills.
    reclaimable: [&'static str; 2],
}

const GROUP_VERSIONS: [GroupFiles; 2] = [
    GroupFiles {
        mount: "/sys/fs/cgroup",
        controller: "::/",
        limit: "memory.max",
        usage: "memory.current",
        reclaimable: ["active_file", "inactive_file"],
    },
    GroupFiles {
        mount: "/sys/fs/cgroup/memory",
        controller: ":memory:/",
        limit: "memory.limit_in_bytes",
        usage: "memory.usage_in_bytes",
        reclaimable: ["total_active_file", "total_inactive_file"],
    },
];

pub struct Headroom {
    /// The control groups that limit this process.
    groups: Vec<(PathBuf, &'static GroupFiles)>,
    last_look: Instant,
    /// What it had in memory then, with what it was about to take.
    last_bytes: Option<u64>,
    greatest_growth: u64,
}

impl Headroom {
    pub fn new() -> Self {
        let memberships = read(Path::new("/proc/self/cgroup"));
        let mut groups = Vec::new();
        for files in &GROUP_VERSIONS {
            let Some((_, own)) = memberships.lines().find_map(|line| line.split_once(files.controller))
            else {
                continue;
            };
            let folders = Path::new(own).ancestors().map(|group| Path::new(files.mount).join(group));
            let limited = folders.filter(|folder| number_in(&folder.join(files.limit)).is_some());
            groups.extend(limited.map(|folder| (folder, files)));
        }
        Headroom { groups, last_look: Instant::now(), last_bytes: None, greatest_growth: 0 }
    }

    /// Names the limit that is in the way of taking `bytes` more, if one is.
    pub fn obstacle(&mut self, bytes: u64) -> Option<&'static str> {
        if bytes < RESERVE_BYTES / 16 && self.last_look.elapsed() < INTERVAL {
            return None;
        }
        self.last_look = Instant::now();
        let status = read(Path::new("/proc/self/status"));
        let used = entry(&status, "VmRSS:").unwrap_or_default() << 10;
        let growth = self.last_bytes.map_or(0, |before| used.saturating_sub(before));
        self.greatest_growth = self.greatest_growth.max(growth);
        self.last_bytes = Some(used.saturating_add(bytes));
        self.limit_within(bytes.saturating_add(RESERVE_BYTES + 2 * self.greatest_growth), &status)
    }

    fn limit_within(&self, needed: u64, status: &str) -> Option<&'static str> {
        let limits = read(Path::new("/proc/self/limits"));
        let under_ulimit =
            |limit, used| Some(entry(&limits, limit)?.saturating_sub(entry(status, used)? << 10));
        let in_groups = self.groups.iter().filter_map(|(folder, files)| room_in_group(folder, files)).min();
        let rooms = [
            (under_ulimit("Max address space", "VmSize:"), "the limit of `ulimit -v`"),
            (under_ulimit("Max data size", "VmData:"), "the limit of `ulimit -d`"),
            (in_groups, "the memory limit of its container or control group"),
            (room_in_machine(), "the end of this machine's memory"),
        ];
        rooms.into_iter().find(|(room, _)| room.is_some_and(|room| room < needed)).map(|(_, name)| name)
    }
}

/// Returns, with the limit's name, only when this process is about to run out of memory.
///
/// A check stops short of that by itself, and keeps its findings, unless one step of it takes too much. A thread that
/// waits here can then still end the process with the cause, before the system kills it.
pub fn await_end_of_memory() -> &'static str {
    let headroom = Headroom::new();
    loop {
        if let Some(limit) = headroom.limit_within(RESERVE_BYTES / 2, &read(Path::new("/proc/self/status"))) {
            return limit;
        }
        std::thread::sleep(INTERVAL);
    }
}

fn room_in_group(folder: &Path, files: &GroupFiles) -> Option<u64> {
    let statistics = read(&folder.join("memory.stat"));
    let reclaimable = files.reclaimable.iter().filter_map(|name| entry(&statistics, name)).sum();
    let used = number_in(&folder.join(files.usage))?.saturating_sub(reclaimable);
    Some(number_in(&folder.join(files.limit))?.saturating_sub(used))
}

fn room_in_machine() -> Option<u64> {
    let memory = read(Path::new("/proc/meminfo"));
    Some((entry(&memory, "MemAvailable:")? + entry(&memory, "SwapFree:")?) << 10)
}

/// The number that follows a name at the start of a line. `None` also stands for no limit.
fn entry(table: &str, name: &str) -> Option<u64> {
    table.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn number_in(path: &Path) -> Option<u64> {
    read(path).trim().parse().ok()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_groups_file_pages_count_as_room() {
        let folder = tempfile::tempdir().unwrap();
        let statistics = "anon 500\ninactive_file 300\nactive_file 100\n";
        for (name, text) in
            [("memory.max", "1000\n"), ("memory.current", "900\n"), ("memory.stat", statistics)]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
        assert_eq!(room_in_group(folder.path(), &GROUP_VERSIONS[0]), Some(500));
        fs::write(folder.path().join("memory.max"), "max\n").unwrap();
        assert_eq!(room_in_group(folder.path(), &GROUP_VERSIONS[0]), None);
    }
}
