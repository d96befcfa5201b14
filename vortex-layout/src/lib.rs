//! The layout tree, zone maps, and the scan and write state machines
