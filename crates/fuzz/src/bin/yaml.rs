//! Fuzzes [`windlass_fuzz::yaml`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(yaml);
