//! Aligned shared buffers, bitmaps and row selections
