//! Entry code, vectors and system registers.
