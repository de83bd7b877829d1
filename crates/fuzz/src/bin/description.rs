//! Fuzzes [`windlass_fuzz::description`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(description);
