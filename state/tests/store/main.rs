//! The log and the store, through the public API.

mod compaction;
mod crash;
mod damage;
mod directory;
mod garbage;
mod journal;
mod log;
mod model;
mod os_disk;
mod sim_disk;
