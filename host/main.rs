#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // In milliseconds. With the default of a second a busy host creeps up in size, and with none
    // each large message pays for its pages again.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 1);
    toolcell::cli::main()
}
