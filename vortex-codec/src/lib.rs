//! Compression kernels over plain slices
