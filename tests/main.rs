//! End to end, through the real binary. `scripts/test` builds the plugins and installs the clients
//! that these tests use.

mod support;

mod limits;
