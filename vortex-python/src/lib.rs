//! The native half of the `vtx` Python module.
