use mimalloc::sys::{
    mi_option_arena_purge_immediate_size, mi_option_purge_delay, mi_option_remap_threshold,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // In milliseconds. With the default of a second a busy host creeps up in size, and with none
    // each large message pays for its pages again.
    mimalloc::option_set(mi_option_purge_delay, 1);
    // In KiB, and just over the allocator's largest page. What a message of megabytes leaves behind
    // would otherwise be three times what it needs at once, and stay while the host is idle.
    mimalloc::option_set(mi_option_arena_purge_immediate_size, 4097);
    // In KiB. A buffer this large then grows without being copied.
    mimalloc::option_set(mi_option_remap_threshold, 1024);
    toolcell::cli::main()
}
