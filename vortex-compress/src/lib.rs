//! The compressed encodings, and the planner that picks cascades
