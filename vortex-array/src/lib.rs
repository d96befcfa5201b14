//! Dtypes, arrays, execution, compute and Arrow conversion
