//! Fuzzes [`windlass_fuzz::manifest`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(manifest);
