#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // By default each thread sits on what it has freed, and a long-running host creeps up in size.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    toolcell::cli::main()
}
