//! What the checkers remember. Nothing here changes what a kernel computes.

pub mod causality;
pub mod findings;
pub mod history;
pub mod idioms;
pub mod shadow;
pub mod taint;
